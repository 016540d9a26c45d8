// Checked integer conversions, and helpers that take mixed integer types without narrowing them.
#pragma once

#include <cstdint>
#include <cudasafe/core/detail/expect.hpp>
#include <cudasafe/core/index64.hpp>
#include <limits>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// These are variables because device code cannot call the functions of numeric_limits.
template <integer T>
inline constexpr __int128_t least = index64{std::numeric_limits<T>::min()}.value();
template <integer T>
inline constexpr __int128_t greatest = std::numeric_limits<T>::max();

template <integer To, integer From>
CUDASAFE_HOST_DEVICE constexpr bool fits(From number) noexcept {
  const __int128_t wide = comparable(number);
  return least<To> <= wide && wide <= greatest<To>;
}

}  // namespace detail

/// Converts `number` to the integer type `To`, checking its value.
/// @pre The value fits in a `To`. A kernel checks this only under `CUDASAFE_CHECKED`, and traps.
/// @throws usage_error on the host, in every build, if it does not fit.
///
/// ```cpp
/// b += cs::narrow<int>(offset);
/// ```
template <integer To, integer From>
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr To narrow(From number, source_line where = {}) {
  detail::expect(detail::fits<To>(number), "the value does not fit the integer type",
                 {"value", number}, {"bits", 8 * sizeof(To)}, where);
  return static_cast<To>(index64{number}.value());
}

/// The smaller of two integers of any types.
template <integer A, integer B>
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 min(A a, B b) noexcept {
  return detail::comparable(b) < detail::comparable(a) ? index64{b} : index64{a};
}

/// The larger of two integers of any types.
template <integer A, integer B>
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 max(A a, B b) noexcept {
  return detail::comparable(a) < detail::comparable(b) ? index64{b} : index64{a};
}

/// Divides `count` by `size`, rounding up. Unlike `(count + size - 1) / size`, it cannot overflow.
/// @pre `count >= 0` and `size > 0`. This is not checked.
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 ceil_div(index64 count,
                                                              index64 size) noexcept {
  return count / size + (count % size != 0 ? 1 : 0);
}

namespace detail {

CUDASAFE_HOST_DEVICE constexpr index64 round_up(index64 count, index64 multiple) noexcept {
  return ceil_div(count, multiple) * multiple;
}

CUDASAFE_HOST_DEVICE constexpr bool product_fits(index64 a, index64 b) noexcept {
  const __int128_t product = static_cast<__int128_t>(a.value()) * b.value();
  return least<index64> <= product && product <= greatest<index64>;
}

// The size of `count` elements in bytes; throws if it is negative or too large. The limit leaves
// callers room to add headers and padding without checking for overflow.
inline index64 byte_count(index64 count, index64 element_bytes, source_line where) {
  constexpr std::int64_t limit = std::int64_t{1} << 62;
  expect(count >= 0, "a size must not be negative", {"size", count}, {}, where);
  expect(product_fits(count, element_bytes) && count * element_bytes <= limit,
         "the size in bytes overflows", {"elements", count}, {"element size", element_bytes},
         where);
  return count * element_bytes;
}

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
