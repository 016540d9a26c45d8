#pragma once

#include <compare>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <cudasafe/core/detail/offset.hpp>
#include <cudasafe/detail/lifetime/token.hpp>
#include <cudasafe/memory/argument_traits.hpp>
#include <type_traits>
#include <vector>  // the iterator tags; <iterator> is slower to compile

namespace cudasafe::inline CUDASAFE_ABI {

/// What memory can hold: an object type that is not an array. It may be const.
template <class T>
concept element = std::is_object_v<T> && !std::is_array_v<T>;

namespace detail {

// The same element type, with const kept or added.
template <class From, class To>
concept viewable_as = std::is_same_v<From, To> || std::is_same_v<const From, To>;

// std::bit_cast refuses __half2 and its kin, which declare a copy constructor that only copies
// bits.
template <element T, element Bytes>
CUDASAFE_HOST_DEVICE std::remove_const_t<T> from_bytes(const Bytes& bytes) {
  static_assert(sizeof(T) == sizeof(Bytes));
  if constexpr (std::is_trivially_copyable_v<T>) {
    return __builtin_bit_cast(T, bytes);
  } else {
    std::remove_const_t<T> value;
    memcpy(static_cast<void*>(&value), &bytes, sizeof(T));
    return value;
  }
}

}  // namespace detail

/// A pointer into device memory, and the iterator of `device_span`. Only kernels can follow it.
template <element T>
class device_ptr {
 public:
  using element_type = T;
  using value_type = std::remove_cv_t<T>;
  using difference_type = std::ptrdiff_t;
  using reference = T&;
  using pointer = T*;
  using iterator_category = std::random_access_iterator_tag;

  /// Null.
  device_ptr() = default;
  /// Null.
  CUDASAFE_HOST_DEVICE constexpr device_ptr(std::nullptr_t /*null*/) noexcept {}

  /// Adds const.
  template <detail::viewable_as<T> U>
  CUDASAFE_HOST_DEVICE constexpr device_ptr(device_ptr<U> other) noexcept
      : inside_{other.inside_.data, other.inside_.key} {}

  /// The element. Kernels only.
  CUDASAFE_DEVICE_ACCESS T& operator*() const { return *inside_.data; }
  /// A member of the element. Kernels only.
  CUDASAFE_DEVICE_ACCESS T* operator->() const { return inside_.data; }
  /// The element at `offset`, which is 64-bit or a constant. Kernels only.
  CUDASAFE_DEVICE_ACCESS T& operator[](detail::flat_offset offset) const {
    return inside_.data[offset.value.value()];
  }

  /// The raw address, for atomics and other device functions that take one. Kernels only.
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS T* get() const { return inside_.data; }

  /// Whether it is not null.
  CUDASAFE_HOST_DEVICE constexpr explicit operator bool() const noexcept {
    return inside_.data != nullptr;
  }

  CUDASAFE_HOST_DEVICE constexpr device_ptr& operator+=(detail::flat_offset offset) noexcept {
    inside_.data += offset.value.value();
    return *this;
  }
  CUDASAFE_HOST_DEVICE constexpr device_ptr& operator-=(detail::flat_offset offset) noexcept {
    return *this += -offset.value;
  }
  CUDASAFE_HOST_DEVICE constexpr device_ptr& operator++() noexcept { return *this += index64{1}; }
  CUDASAFE_HOST_DEVICE constexpr device_ptr& operator--() noexcept { return *this -= index64{1}; }
  CUDASAFE_HOST_DEVICE constexpr device_ptr operator++(int) noexcept {
    return {inside_.data++, inside_.key};
  }
  CUDASAFE_HOST_DEVICE constexpr device_ptr operator--(int) noexcept {
    return {inside_.data--, inside_.key};
  }

  CUDASAFE_HOST_DEVICE friend constexpr device_ptr operator+(device_ptr start,
                                                             detail::flat_offset offset) noexcept {
    return start += offset;
  }
  CUDASAFE_HOST_DEVICE friend constexpr device_ptr operator+(detail::flat_offset offset,
                                                             device_ptr start) noexcept {
    return start += offset;
  }
  CUDASAFE_HOST_DEVICE friend constexpr device_ptr operator-(device_ptr start,
                                                             detail::flat_offset offset) noexcept {
    return start -= offset;
  }
  CUDASAFE_HOST_DEVICE friend constexpr difference_type operator-(device_ptr a,
                                                                  device_ptr b) noexcept {
    return a.inside_.data - b.inside_.data;
  }

  // Spelt out, because device code cannot use std::strong_ordering.
  CUDASAFE_HOST_DEVICE friend constexpr bool operator==(device_ptr a, device_ptr b) noexcept {
    return a.inside_.data == b.inside_.data;
  }
  CUDASAFE_HOST_DEVICE friend constexpr bool operator<(device_ptr a, device_ptr b) noexcept {
    return a.inside_.data < b.inside_.data;
  }
  CUDASAFE_HOST_DEVICE friend constexpr bool operator>(device_ptr a, device_ptr b) noexcept {
    return b < a;
  }
  CUDASAFE_HOST_DEVICE friend constexpr bool operator<=(device_ptr a, device_ptr b) noexcept {
    return !(b < a);
  }
  CUDASAFE_HOST_DEVICE friend constexpr bool operator>=(device_ptr a, device_ptr b) noexcept {
    return !(a < b);
  }

 private:
  friend struct detail::access;
  template <element>
  friend class device_ptr;

  CUDASAFE_HOST_DEVICE constexpr device_ptr(T* data, detail::token key) noexcept
      : inside_{data, key} {}

  struct {
    T* data = nullptr;
    detail::token key;
  } inside_;
};

template <element T>
struct argument_traits<device_ptr<T>> : detail::addressable_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
