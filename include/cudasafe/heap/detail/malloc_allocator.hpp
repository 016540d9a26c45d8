// The device-side allocator of a `malloc_heap`, and the sizing of CUDA's built-in heap.
#pragma once

#include <cstdlib>
#include <cudasafe/core/narrow.hpp>
#include <cudasafe/heap/detail/heap_state.hpp>
#include <cudasafe/runtime/stream.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The built-in heap is shared by the whole context, and the library never shrinks it. Each
// `malloc_heap` therefore enforces its own budget.
struct malloc_allocator {
  heap_counters* counters;
  std::int64_t budget;

  static index64 blocks_in_use(const heap_counters& now) noexcept { return now.blocks; }

  [[nodiscard]] __device__ std::int64_t largest_block() const { return budget; }

  [[nodiscard]] __device__ void* allocate(std::int64_t bytes) const {
    const auto amount = static_cast<counter>(bytes);
    const auto limit = static_cast<counter>(budget);
    // Check before reserving, so that requests which cannot fit do not briefly use up the budget
    // and make smaller ones fail.
    if (volatile_load(counters->bytes) + amount > limit) return nullptr;
    const bool reserved = atomicAdd(&counters->bytes, amount) + amount <= limit;
    // This is `malloc` under the one name that no_raw_malloc.hpp does not refuse.
    void* block = reserved ? __builtin_malloc(amount) : nullptr;
    if (block == nullptr) {
      atomicAdd(&counters->bytes, negated(bytes));
    } else {
      atomicAdd(&counters->blocks, counter{1});
    }
    return block;
  }

  __device__ void deallocate(void* block, std::int64_t bytes) const {
    free(block);
    atomicAdd(&counters->bytes, negated(bytes));
    atomicAdd(&counters->blocks, negated(1));
  }
};

// Raises `cudaLimitMallocHeapSize` if needed. Returns `bytes`, or the heap's actual size if CUDA
// capped it below that.
inline index64 grow_builtin_heap(stream_ref stream, index64 bytes, source_line where) {
  // Add 50% for the built-in heap's own headers and fragmentation.
  const auto needed = static_cast<std::size_t>(byte_count(bytes, 1, where) + bytes / 2);
  const device gpu = stream.device(where);
  const context_guard guard(*handle_of(stream).context, where);
  const relaxed_capture_guard relaxed;
  std::size_t limit = 0;
  require(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize), "reading the built-in heap's size",
          where);
  if (needed <= limit) return bytes;
  if (const index64 free = gpu.free_memory(where); needed > free + limit) {
    raise(out_of_memory(message("out of device memory for the built-in heap",
                                {{"bytes asked", needed}, {"bytes free", free}}, where)
                            .text()));
  }
  const cudaError_t status = clear_last_error(cudaDeviceSetLimit(cudaLimitMallocHeapSize, needed));
  if (status == cudaErrorInvalidValue) {
    fail(
        "the built-in heap cannot grow once a kernel has used it; make the largest malloc_heap "
        "first",
        {{"bytes needed", needed}, {"bytes now", limit}}, where);
  }
  require(status, "sizing the built-in heap", where, {{"bytes", needed}});
  require(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize), "reading the built-in heap's size",
          where);
  return min(bytes, limit);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
