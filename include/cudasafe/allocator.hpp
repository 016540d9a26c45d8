// Memory from elsewhere than the library's pools: the user's memory resources, the user's own
// pinned memory, and virtual memory that grows in place.
#pragma once

#include <cudasafe/allocator/growable_buffer.hpp>
#include <cudasafe/allocator/memory_resource.hpp>
#include <cudasafe/allocator/pinning.hpp>
#include <cudasafe/memory.hpp>
