// CUB's device-wide algorithms on buffers and spans. Like a launch, each one is stream-ordered,
// keeps its arguments alive and can be captured. Each uses 64-bit counts, and allocates its
// temporary storage from the memory pool.
#pragma once

#include <cudasafe/interop/cub/reduce.hpp>
#include <cudasafe/interop/cub/scan.hpp>
#include <cudasafe/interop/cub/scratch.hpp>
#include <cudasafe/interop/cub/select.hpp>
#include <cudasafe/interop/cub/sort.hpp>
