// The device-side allocator of a `pool_heap`: a bitmap of blocks of one size.
#pragma once

#include <cstddef>
#include <cudasafe/heap/detail/heap_state.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The pool has one bit for each block, and a count of the blocks in use. A thread first reserves a
// block by incrementing the count. A full pool is thus detected at once, and the search for a clear
// bit that follows always succeeds. No thread waits for another, so divergent warps cannot
// deadlock.
struct pool_allocator {
  heap_counters* counters;
  std::byte* blocks;
  std::int64_t block_bytes;
  std::uint32_t count;

  static constexpr std::uint32_t word_bits = 32;

  static index64 blocks_in_use(const heap_counters& now) noexcept {
    return static_cast<std::uint32_t>(now.blocks);
  }

  [[nodiscard]] __device__ std::int64_t largest_block() const { return block_bytes; }

  [[nodiscard]] __device__ void* allocate(std::int64_t /*bytes*/) const {
    // Check before reserving. Otherwise the temporary reservations of threads that keep retrying
    // could make the pool look full forever.
    if (static_cast<std::uint32_t>(volatile_load(counters->blocks)) >= count) return nullptr;
    // One atomic both reserves a block and takes a ticket number. The ticket chooses where the
    // search starts, which spreads the threads over the bitmap.
    constexpr counter ticket_and_block = counter{1} << 32 | 1;
    const counter before = atomicAdd(&counters->blocks, ticket_and_block);
    if (static_cast<std::uint32_t>(before) >= count) {
      atomicAdd(&counters->blocks, negated(1));
      return nullptr;
    }
    const std::uint32_t number = claim_from(static_cast<std::uint32_t>(before >> 32) % count);
    __threadfence();  // Orders the previous owner's accesses before this thread's.
    return blocks + number * block_bytes;
  }

  __device__ void deallocate(void* block, std::int64_t /*bytes*/) const {
    const auto number =
        static_cast<std::uint32_t>((static_cast<std::byte*>(block) - blocks) / block_bytes);
    __threadfence();
    atomicAnd(word(number / word_bits), ~(1U << number % word_bits));
    atomicAdd(&counters->blocks, negated(1));
  }

 private:
  [[nodiscard]] __device__ std::uint32_t* word(std::uint32_t position) const {
    return reinterpret_cast<std::uint32_t*>(counters + 1) + position;
  }

  // Sets a clear bit, searching from `start`, and returns its index. A block must be reserved.
  [[nodiscard]] __device__ std::uint32_t claim_from(std::uint32_t start) const {
    const std::uint32_t last = (count - 1) / word_bits;
    const std::uint32_t unused_in_last = ~1U << (count - 1) % word_bits;
    std::uint32_t position = start / word_bits;
    std::uint32_t bit = start % word_bits;
    for (;;) {
      std::uint32_t taken = atomicOr(word(position), 1U << bit);
      if ((taken >> bit & 1) == 0) return position * word_bits + bit;
      while ((taken |= position == last ? unused_in_last : 0) == ~0U) {
        position = position == last ? 0 : position + 1;
        taken = volatile_load(*word(position));
      }
      // Pick the first clear bit at or after this thread's starting bit, wrapping around, so that
      // the threads of a warp try different bits.
      const std::uint32_t own = start % word_bits;
      bit = (own +
             static_cast<std::uint32_t>(
                 __ffs(static_cast<int>(__funnelshift_r(~taken, ~taken, own)))) -
             1) %
            word_bits;
    }
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
