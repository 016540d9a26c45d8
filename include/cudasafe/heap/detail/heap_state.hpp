// What every kind of heap keeps in device memory.
#pragma once

#include <concepts>
#include <cstdint>
#include <cudasafe/core/index64.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The type that CUDA's 64-bit atomics take.
using counter = unsigned long long;

inline constexpr std::int64_t block_alignment = 16;

// Padded so that what follows it in the same allocation is aligned.
struct alignas(128) heap_counters {
  counter failures;
  counter blocks;      // the low half counts blocks in use; a pool keeps a ticket in the high half
  counter bytes;       // in use, or for an arena, handed out
  counter generation;  // how often an arena has been reset
};

// A source of blocks. `take` returns null when it has no room, and counts nothing in that case.
template <class T>
concept heap_allocator = requires(const T source, void* block, std::int64_t bytes) {
  { source.counters } -> std::convertible_to<heap_counters*>;
  { source.largest_block() } -> std::same_as<std::int64_t>;
  { source.allocate(bytes) } -> std::same_as<void*>;
  source.deallocate(block, bytes);
};

__device__ inline counter negated(std::int64_t amount) { return static_cast<counter>(-amount); }

template <std::unsigned_integral Word>
__device__ Word volatile_load(const Word& word) {
  return static_cast<const volatile Word&>(word);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
