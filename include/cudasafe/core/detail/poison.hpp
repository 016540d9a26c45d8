// The pattern that the sanitizer fills new memory with, and how a kernel recognizes it.
#pragma once

#include <cstdint>
#include <cudasafe/core/config.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// To be NaN as an 8-bit float, a byte must be 7F or FF, and for bfloat16 the low byte must be FF.
// That leaves four words. Two of them are -1 and the GPU's own NaN, which programs write all the
// time. Of the others, the first is rarer as short numbers, and the second as a 32-bit integer.
inline constexpr std::uint32_t poison_word = 0xFFFF7FFF;
inline constexpr std::uint32_t int32_poison_word = 0x7FFF7FFF;

// What the sanitizer needs to know about a view's element type.
struct element_kind {
  std::uint32_t bytes : 16;
  std::uint32_t word_bytes : 3;  // 1, 2 or 4: the element is read in loads of this size
  std::uint32_t is_const : 1;
  std::uint32_t is_atomic : 1;
  std::uint32_t has_members : 1;
  std::uint32_t is_float : 1;
  std::uint32_t is_int32 : 1;
  std::uint32_t unused : 8;
};

#ifdef __CUDACC__
// A program can compute the pattern, so this wants 64 bits of it, except where fewer are as sure.
// The aligned 16 bytes around an element are in the same page, so they can always be read.
__device__ __forceinline__ bool holds_poison(const char* element, element_kind kind,
                                             bool is_shared) {
  const auto skipped = static_cast<int>(reinterpret_cast<std::uintptr_t>(element) % 16);
  const auto* const words = reinterpret_cast<const std::uint32_t*>(element - skipped);
  const int own = skipped / 4;
  if (kind.is_int32 && !is_shared) {
    if (words[own] != int32_poison_word) return false;
    // Among random bits, the word could be chance.
    bool among_small_numbers = true;
#pragma unroll 1
    for (int other = 1; other < 4; ++other) {
      if (words[own ^ other] == int32_poison_word) return true;
      among_small_numbers = among_small_numbers && words[own ^ other] + (1U << 24) < 1U << 25;
    }
    return among_small_numbers;
  }
  const int last = (skipped + static_cast<int>(kind.bytes) - 1) / 4;
#pragma unroll 1
  for (int word = own; word <= last; ++word) {
    if (words[word] != poison_word) return false;
  }
  return kind.is_float || kind.bytes >= 8 || words[own ^ 1] == poison_word;
}
#endif

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
