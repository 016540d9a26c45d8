// Dynamic allocation inside kernels, where a failure must be handled before the memory can be used.
#pragma once

#include <cudasafe/heap/allocation.hpp>
#include <cudasafe/heap/arena_heap.hpp>
#include <cudasafe/heap/block_shelf.hpp>
#include <cudasafe/heap/malloc_heap.hpp>
#include <cudasafe/heap/pool_heap.hpp>
#include <cudasafe/launch.hpp>
