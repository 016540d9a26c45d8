// CUB's device-wide algorithms on buffers and spans. Each is ordered and tracked like a launch, can
// be captured, counts in 64 bits, and takes its scratch memory from the pool.
#pragma once

#include <cudasafe/interop/cub/reduce.hpp>
#include <cudasafe/interop/cub/scan.hpp>
#include <cudasafe/interop/cub/scratch.hpp>
#include <cudasafe/interop/cub/select.hpp>
#include <cudasafe/interop/cub/sort.hpp>
