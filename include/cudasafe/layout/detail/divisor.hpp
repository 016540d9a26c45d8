// Exact division by a divisor that is known in advance, using a multiply and a shift.
#pragma once

#include <concepts>
#include <cstdint>
#include <cudasafe/core/config.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

CUDASAFE_HOST_DEVICE inline std::uint32_t high_product(std::uint32_t a, std::uint32_t b) noexcept {
#ifdef __CUDA_ARCH__
  return __umulhi(a, b);
#else
  return static_cast<std::uint32_t>(std::uint64_t{a} * b >> 32);
#endif
}

CUDASAFE_HOST_DEVICE inline std::uint64_t high_product(std::uint64_t a, std::uint64_t b) noexcept {
#ifdef __CUDA_ARCH__
  return __umul64hi(a, b);
#else
  return static_cast<std::uint64_t>(static_cast<__uint128_t>(a) * b >> 64);
#endif
}

// For words of W bits, this is exact for dividends n below 2^(W-1) and divisors d from 1 to
// 2^(W-1).
// Let s = ceil(log2 d) and m = floor(2^(W-1+s) / d) + 1. Then n * m / 2^(W-1+s) exceeds n / d by
// less than 1 / d, which is too little to reach the next integer. Leaving the top bit of n unused
// is what lets m fit in one word.
template <std::unsigned_integral Word>
class divisor {
 public:
  divisor() = default;

  CUDASAFE_HOST_DEVICE constexpr explicit divisor(Word value) noexcept : value_(value) {
    while ((Word{1} << shift_) < value) ++shift_;
    multiplier_ = static_cast<Word>((__uint128_t{1} << (bits - 1 + shift_)) / value + 1);
  }

  // Divides `number` in place, and returns the remainder.
  CUDASAFE_HOST_DEVICE Word divide(Word& number) const noexcept {
    const Word quotient = high_product(static_cast<Word>(number + number), multiplier_) >> shift_;
    const Word remainder = number - quotient * value_;
    number = quotient;
    return remainder;
  }

 private:
  static constexpr unsigned bits = 8 * sizeof(Word);

  Word value_ = 1;
  Word multiplier_ = (Word{1} << (bits - 1)) + 1;
  unsigned shift_ = 0;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
