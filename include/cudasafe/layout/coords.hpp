// A position, shape or set of strides, with one index for each axis.
#pragma once

#include <cstddef>
#include <cudasafe/core/index64.hpp>
#include <cudasafe/memory/argument_traits.hpp>
#include <string>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI {

/// A position, a shape or a set of strides: one `index64` for each axis. Write it as `{i, j, k}`,
/// with integers of any types, and unpack it with `auto [i, j, k]`.
template <std::size_t Rank>
class coords {
 public:
  /// Sets every value to zero.
  coords() = default;

  /// Takes one value for each axis.
  template <integer... Values>
    requires(sizeof...(Values) == Rank && Rank > 0)
  CUDASAFE_HOST_DEVICE constexpr coords(Values... values) noexcept : values_{index64{values}...} {}

  template <integer... Values>
    requires(sizeof...(Values) != Rank && sizeof...(Values) > 0)
  CUDASAFE_REFUSE("the number of values is not the rank; give one for each axis")
  CUDASAFE_HOST_DEVICE coords(Values...);

  /// The value for one axis.
  CUDASAFE_HOST_DEVICE constexpr index64& operator[](std::size_t axis) noexcept {
    return values_[axis];
  }
  /// The value for one axis.
  CUDASAFE_HOST_DEVICE constexpr index64 operator[](std::size_t axis) const noexcept {
    return values_[axis];
  }

  /// The value for one axis, for structured bindings.
  template <std::size_t Axis>
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 get() const noexcept {
    return values_[Axis];
  }

  /// Whether all the values are equal.
  CUDASAFE_HOST_DEVICE friend constexpr bool operator==(const coords& a, const coords& b) noexcept {
    for (std::size_t axis = 0; axis != Rank; ++axis) {
      if (a[axis] != b[axis]) return false;
    }
    return true;
  }

 private:
  index64 values_[Rank > 0 ? Rank : 1];
};

template <integer... Values>
coords(Values...) -> coords<sizeof...(Values)>;

template <std::size_t Rank>
struct argument_traits<coords<Rank>> {};

namespace detail {

template <class T>
concept coords_type =
    requires { std::tuple_size<T>::value; } && std::same_as<T, coords<std::tuple_size<T>::value>>;

}  // namespace detail

/// The values as text, such as `(2, 3)`.
template <detail::coords_type Coords>
[[nodiscard]] std::string to_string(const Coords& values) {
  std::string text = "(";
  for (std::size_t axis = 0; axis != std::tuple_size_v<Coords>; ++axis)
    text += (axis == 0 ? "" : ", ") + to_string(values[axis]);
  return text + ")";
}

/// Prints the values, as `to_string` does.
template <class Traits, detail::coords_type Coords>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const Coords& values) {
  return out << to_string(values);
}

}  // namespace cudasafe::inline CUDASAFE_ABI

// NOLINTBEGIN(bugprone-std-namespace-modification): structured bindings are declared this way
template <std::size_t Rank>
struct std::tuple_size<cudasafe::coords<Rank>> : std::integral_constant<std::size_t, Rank> {};

template <std::size_t Axis, std::size_t Rank>
struct std::tuple_element<Axis, cudasafe::coords<Rank>> {
  using type = cudasafe::index64;
};
// NOLINTEND(bugprone-std-namespace-modification)
