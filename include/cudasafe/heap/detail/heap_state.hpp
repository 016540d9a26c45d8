// The counters that every heap keeps in device memory, and the interface of its allocator.
#pragma once

#include <concepts>
#include <cstdint>
#include <cudasafe/core/index64.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The type that CUDA's 64-bit atomics take.
using counter = unsigned long long;

inline constexpr std::int64_t block_alignment = 16;

// The alignment pads the struct, so that the data after it in the same allocation is aligned too.
struct alignas(128) heap_counters {
  counter failures;
  counter blocks;      // Blocks in use. A pool uses the high 32 bits for its ticket number.
  counter bytes;       // Bytes in use, or for an arena, bytes allocated since the last reset.
  counter generation;  // The number of times that an arena has been reset.
};

// The device-side part of a heap. If the heap is full, `allocate` returns null, and its caller
// counts the failure.
template <class T>
concept heap_allocator = requires(const T allocator, void* block, std::int64_t bytes) {
  { allocator.counters } -> std::convertible_to<heap_counters*>;
  { allocator.largest_block() } -> std::same_as<std::int64_t>;
  { allocator.allocate(bytes) } -> std::same_as<void*>;
  allocator.deallocate(block, bytes);
};

// CUDA has no 64-bit `atomicSub`, so the allocators add a negated amount.
__device__ inline counter negated(std::int64_t amount) { return static_cast<counter>(-amount); }

template <std::unsigned_integral Word>
__device__ Word volatile_load(const Word& word) {
  return static_cast<const volatile Word&>(word);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
