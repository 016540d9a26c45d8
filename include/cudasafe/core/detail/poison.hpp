// The pattern that the sanitizer fills new memory with, and how a kernel recognizes it.
#pragma once

#include <cstdint>
#include <cudasafe/core/config.hpp>
#include <type_traits>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// To be NaN as an 8-bit float, a byte must be 7F or FF, and for bfloat16 the low byte must be FF.
// That leaves four words. Two of them are -1 and the GPU's own NaN, which programs write all the
// time. Of the others, the first is rarer as short numbers, and the second as a 32-bit integer.
inline constexpr std::uint32_t poison_word = 0xFFFF7FFF;
inline constexpr std::uint32_t int32_poison_word = 0x7FFF7FFF;

template <class T>
concept int32_number = std::is_integral_v<T> && sizeof(T) == 4;

// The elements that get the second word: such integers, and vectors of them, as int4 is.
template <class T>
concept int32_element =
    int32_number<T> || (int32_number<decltype(T::x)> && int32_number<decltype(T::y)> &&
                        sizeof(T) <= 16 && std::has_unique_object_representations_v<T>);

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
  const bool is_int32 = kind.is_int32 && !is_shared;
  const int last = (skipped + static_cast<int>(kind.bytes) - 1) / 4;
#pragma unroll 1
  for (int word = own; word <= last; ++word) {
    if (words[word] != (is_int32 ? int32_poison_word : poison_word)) return false;
  }
  if (kind.bytes >= 8) return true;
  if (is_int32) {
    // Among random bits, the word could be chance.
    bool among_small_numbers = true;
#pragma unroll 1
    for (int other = 1; other < 4; ++other) {
      if (words[own ^ other] == int32_poison_word) return true;
      among_small_numbers = among_small_numbers && words[own ^ other] + (1U << 24) < 1U << 25;
    }
    return among_small_numbers;
  }
  return kind.is_float || words[own ^ 1] == poison_word;
}
#endif

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
