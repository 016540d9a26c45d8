// The device-side bump allocator of an `arena_heap`, and the kernel that resets it.
#pragma once

#include <cstddef>
#include <cudasafe/core/narrow.hpp>
#include <cudasafe/heap/detail/heap_state.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct arena_allocator {
  heap_counters* counters;
  std::int64_t capacity;

  static index64 blocks_in_use(const heap_counters& now) noexcept { return now.blocks; }

  [[nodiscard]] __device__ std::int64_t largest_block() const { return capacity; }

  [[nodiscard]] __device__ void* allocate(std::int64_t bytes) const {
    const auto amount = static_cast<counter>(round_up(bytes, block_alignment));
    const auto limit = static_cast<counter>(capacity);
    for (;;) {
      // A value past the limit is temporary: another thread is about to roll it back, below.
      const counter used = volatile_load(counters->bytes);
      if (used > limit) continue;
      if (used + amount > limit) return nullptr;
      const counter offset = atomicAdd(&counters->bytes, amount);
      if (offset + amount <= limit) {
        atomicAdd(&counters->blocks, counter{1});
        return reinterpret_cast<std::byte*>(counters + 1) + offset;
      }
      // Exactly one request crossed the limit. It rolls back its own addition and all later ones,
      // and then those requests retry.
      if (offset <= limit) atomicExch(&counters->bytes, offset);
    }
  }

  __device__ void deallocate(void* /*block*/, std::int64_t /*bytes*/) const {
    atomicAdd(&counters->blocks, negated(1));
  }
};

// This is a template only so that it can be defined in a header.
template <std::same_as<heap_counters> Counters>
static __global__ void reset_arena(Counters* counters) {
  counters->blocks = 0;
  counters->bytes = 0;
  ++counters->generation;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
