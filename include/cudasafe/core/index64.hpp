// The 64-bit integer type of sizes and indices, which refuses to narrow silently.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cudasafe/core/config.hpp>
#include <iosfwd>
#include <limits>
#include <string>  // the lightest header that declares std::hash
#include <type_traits>

namespace cudasafe::inline CUDASAFE_ABI {

#define CUDASAFE_NARROWING_RULE \
  "a 64-bit index does not fit a shorter integer; keep it in an index64, or use narrow<int>(i)"

class index64;

namespace detail {

template <class T>
concept builtin_integer =
    (std::integral<T> || (std::is_enum_v<T> && std::is_convertible_v<T, std::int64_t>)) &&
    sizeof(T) <= sizeof(std::int64_t);

template <class T>
concept short_integer = std::integral<T> && !std::same_as<T, bool> && sizeof(T) < 8;

}  // namespace detail

#define CUDASAFE_TEMPORARY_INDEX                                                             \
  CUDASAFE_REFUSE(                                                                           \
      "this changes only a temporary index; an index_span is read-only, so write through a " \
      "device_span")                                                                         \
  CUDASAFE_HOST_DEVICE

/// `index64` or any built-in integer.
template <class T>
concept integer = detail::builtin_integer<T> || std::same_as<T, index64>;

/// A signed 64-bit size, extent, stride, offset or thread index. Arithmetic with any integer yields
/// `index64`. Converting it to a shorter integer does not compile; use `narrow`, which checks the
/// value.
///
/// ```cpp
/// b += cs::narrow<int>(offset);
/// ```
class index64 {
 public:
  /// Zero.
  constexpr index64() noexcept = default;
  constexpr index64(const index64&) noexcept = default;
  constexpr index64& operator=(const index64&) & noexcept = default;

  /// Widens any integer.
  template <detail::builtin_integer T>
  CUDASAFE_HOST_DEVICE constexpr index64(T number) noexcept
      : value_(static_cast<std::int64_t>(number)) {}

  /// The built-in value, for `printf` and for template argument deduction.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr std::int64_t value() const noexcept {
    return value_;
  }

  /// Converts to 64-bit integers and to floating point.
  CUDASAFE_HOST_DEVICE constexpr operator std::int64_t() const noexcept { return value_; }

  template <detail::short_integer T>
  CUDASAFE_REFUSE(CUDASAFE_NARROWING_RULE)
  CUDASAFE_HOST_DEVICE operator T() const;

  CUDASAFE_HOST_DEVICE constexpr index64 operator+() const noexcept { return value_; }
  CUDASAFE_HOST_DEVICE constexpr index64 operator-() const noexcept { return -value_; }
  CUDASAFE_HOST_DEVICE constexpr index64 operator~() const noexcept { return ~value_; }
  CUDASAFE_HOST_DEVICE constexpr index64& operator++() & noexcept { return *this += 1; }
  CUDASAFE_HOST_DEVICE constexpr index64& operator--() & noexcept { return *this -= 1; }
  CUDASAFE_HOST_DEVICE constexpr index64 operator++(int) & noexcept { return value_++; }
  CUDASAFE_HOST_DEVICE constexpr index64 operator--(int) & noexcept { return value_--; }

  template <integer T>
  CUDASAFE_TEMPORARY_INDEX index64& operator=(T) &&;
  CUDASAFE_TEMPORARY_INDEX index64& operator++() &&;
  CUDASAFE_TEMPORARY_INDEX index64& operator--() &&;
  CUDASAFE_TEMPORARY_INDEX index64 operator++(int) &&;
  CUDASAFE_TEMPORARY_INDEX index64 operator--(int) &&;

// Both operands are deduced, so that these are exact matches and overload resolution prefers them
// to the built-in operators.
#define CUDASAFE_INDEX_OPERATOR(op)                                              \
  template <integer A, integer B>                                                \
    requires std::same_as<A, index64> || std::same_as<B, index64>                \
  CUDASAFE_HOST_DEVICE friend constexpr index64 operator op(A a, B b) noexcept { \
    return index64{a}.value_ op index64{b}.value_;                               \
  }                                                                              \
  template <integer T>                                                           \
  CUDASAFE_HOST_DEVICE constexpr index64& operator op## = (T other) & noexcept { \
    return *this = *this op other;                                               \
  }                                                                              \
  template <integer T>                                                           \
  CUDASAFE_TEMPORARY_INDEX index64& operator op## = (T) &&;
  CUDASAFE_INDEX_OPERATOR(+)
  CUDASAFE_INDEX_OPERATOR(-)
  CUDASAFE_INDEX_OPERATOR(*)
  CUDASAFE_INDEX_OPERATOR(/)
  CUDASAFE_INDEX_OPERATOR(%)
  CUDASAFE_INDEX_OPERATOR(&)
  CUDASAFE_INDEX_OPERATOR(|)
  CUDASAFE_INDEX_OPERATOR(^)
  CUDASAFE_INDEX_OPERATOR(<<)
  CUDASAFE_INDEX_OPERATOR(>>)
#undef CUDASAFE_INDEX_OPERATOR

 private:
  std::int64_t value_ = 0;
};

namespace detail {

// Converts to a signed type that holds every value of `T`, so that -1 compares below an unsigned
// size.
template <integer T>
CUDASAFE_HOST_DEVICE constexpr auto comparable(T number) noexcept {
  if constexpr (std::is_unsigned_v<T> && sizeof(T) == 8) {
    return static_cast<__int128_t>(number);
  } else {
    return index64{number}.value();
  }
}

template <class A, class B>
concept either_is_index = std::same_as<A, index64> || std::same_as<B, index64>;

}  // namespace detail

#define CUDASAFE_INDEX_WITH_FLOAT(op)                                         \
  template <std::same_as<index64> Index, std::floating_point Real>            \
  CUDASAFE_HOST_DEVICE constexpr auto operator op(Index a, Real b) noexcept { \
    return static_cast<Real>(a.value()) op b;                                 \
  }                                                                           \
  template <std::floating_point Real, std::same_as<index64> Index>            \
  CUDASAFE_HOST_DEVICE constexpr auto operator op(Real a, Index b) noexcept { \
    return a op static_cast<Real>(b.value());                                 \
  }
#define CUDASAFE_INDEX_COMPARISON(op)                                  \
  CUDASAFE_INDEX_WITH_FLOAT(op)                                        \
  template <integer A, integer B>                                      \
    requires detail::either_is_index<A, B>                             \
  CUDASAFE_HOST_DEVICE constexpr bool operator op(A a, B b) noexcept { \
    return detail::comparable(a) op detail::comparable(b);             \
  }
CUDASAFE_INDEX_WITH_FLOAT(+)
CUDASAFE_INDEX_WITH_FLOAT(-)
CUDASAFE_INDEX_WITH_FLOAT(*)
CUDASAFE_INDEX_WITH_FLOAT(/)
CUDASAFE_INDEX_COMPARISON(==)
CUDASAFE_INDEX_COMPARISON(!=)
CUDASAFE_INDEX_COMPARISON(<)
CUDASAFE_INDEX_COMPARISON(<=)
CUDASAFE_INDEX_COMPARISON(>)
CUDASAFE_INDEX_COMPARISON(>=)
#undef CUDASAFE_INDEX_COMPARISON
#undef CUDASAFE_INDEX_WITH_FLOAT

// Refuses `int += index64` and the like. The built-in operators would accept the 64-bit value, and
// silently narrow the result.
#define CUDASAFE_NO_NARROWING(op)                                 \
  template <detail::short_integer T, std::same_as<index64> Index> \
  CUDASAFE_REFUSE(CUDASAFE_NARROWING_RULE)                        \
  CUDASAFE_HOST_DEVICE T& operator op(T&, Index)
CUDASAFE_NO_NARROWING(+=);
CUDASAFE_NO_NARROWING(-=);
CUDASAFE_NO_NARROWING(*=);
CUDASAFE_NO_NARROWING(|=);
CUDASAFE_NO_NARROWING(^=);
#undef CUDASAFE_NO_NARROWING

/// The absolute value.
template <std::same_as<index64> Index>
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 abs(Index index) noexcept {
  return index < 0 ? -index : index;
}

/// Prints the number.
template <class Char, class Traits>
std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out, index64 index) {
  return out << index.value();
}

/// The number in decimal. `std::to_string` finds this too.
template <std::same_as<index64> Index>
[[nodiscard]] std::string to_string(Index index) {
  return std::to_string(index.value());
}

/// Lets fmt 10 and later print the number. Earlier versions need `<cudasafe/interop/fmt.hpp>`.
template <std::same_as<index64> Index>
[[nodiscard]] constexpr std::int64_t format_as(Index index) noexcept {
  return index.value();
}

/// Reads a number.
template <class Char, class Traits>
std::basic_istream<Char, Traits>& operator>>(std::basic_istream<Char, Traits>& in, index64& index) {
  std::int64_t number = 0;
  if (in >> number) index = number;
  return in;
}

}  // namespace cudasafe::inline CUDASAFE_ABI

// NOLINTBEGIN(bugprone-std-namespace-modification): a qualified call finds no other overload
namespace std {
using cudasafe::to_string;
}
// NOLINTEND(bugprone-std-namespace-modification)

#if __has_include(<format>)
#ifdef __GLIBCXX__
// This is only declared, because <format> would double the time to compile a small program.
namespace std {  // NOLINT(bugprone-std-namespace-modification)
template <class T, class Char>
struct formatter;
}
#else
#include <format>
#endif

/// Lets `std::format` print an `index64` as it does a `std::int64_t`.
// A partial specialization yields to one that a program has written for itself.
template <std::same_as<cudasafe::index64> Index, class Char>
struct std::formatter<Index, Char> : std::formatter<std::int64_t, Char> {
  /// Writes the number.
  template <class Context>
  auto format(Index index, Context& context) const {
    return std::formatter<std::int64_t, Char>::format(index.value(), context);
  }
};
#endif

template <>
struct std::hash<cudasafe::index64> : std::hash<std::int64_t> {};

template <>
struct std::numeric_limits<cudasafe::index64> : std::numeric_limits<std::int64_t> {};
