// A pointer to device memory that host code cannot dereference.
#pragma once

#include <compare>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <cudasafe/core/detail/offset.hpp>
#include <cudasafe/detail/lifetime/token.hpp>
#include <cudasafe/memory/argument_traits.hpp>
#include <type_traits>
#include <vector>  // for the iterator tags, because <iterator> is slower to compile

namespace cudasafe::inline CUDASAFE_ABI {

/// A type that a buffer or view can have as its elements: any object type except an array. A view's
/// elements may be const.
template <class T>
concept element = std::is_object_v<T> && !std::is_array_v<T>;

namespace detail {

// `To` is the same element type as `From`, or adds const to it.
template <class From, class To>
concept viewable_as = std::is_same_v<From, To> || std::is_same_v<const From, To>;

// Like std::bit_cast, but also accepts types such as __half2, whose user-provided copy constructor
// only copies the bits.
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

/// A pointer to device memory, and the iterator of `device_span`. Only device code can dereference
/// it. It remembers the bounds of the span or object that it came from, and checked builds trap on
/// an access outside them.
template <element T>
class device_ptr {
 public:
  /// `T`, which may be const.
  using element_type = T;
  /// `T` without const or volatile.
  using value_type = std::remove_cv_t<T>;
  /// The type of the distance between two pointers.
  using difference_type = std::ptrdiff_t;
  /// The result of dereferencing.
  using reference = T&;
  /// The raw pointer type.
  using pointer = T*;
  /// It is a random-access iterator.
  using iterator_category = std::random_access_iterator_tag;

  /// A null pointer.
  device_ptr() = default;
  /// A null pointer.
  CUDASAFE_HOST_DEVICE constexpr device_ptr(std::nullptr_t /*null*/) noexcept {}

  /// Converts a pointer to writable elements into a pointer to const ones.
  template <detail::viewable_as<T> U>
  CUDASAFE_HOST_DEVICE constexpr device_ptr(device_ptr<U> other) noexcept
      : inside_{other.inside_.data, other.inside_.position, other.inside_.extent,
                other.inside_.key} {}

#if CUDASAFE_SANITIZE
  CUDASAFE_DEVICE_ACCESS friend T& operator*(detail::located<device_ptr> at) {
    return at.view[{index64{0}, at.site}];
  }
#else
  /// The element. Kernels only.
  CUDASAFE_DEVICE_ACCESS T& operator*() const { return *address_of(0, detail::nowhere()); }
#endif
  /// A member of the element. Kernels only.
  CUDASAFE_DEVICE_ACCESS T* operator->() const { return address_of(0, detail::nowhere()); }
  /// The element at `offset`, which must not be a run-time 32-bit value. Kernels only.
  CUDASAFE_DEVICE_ACCESS T& operator[](detail::flat_offset offset) const {
    return detail::watched(*address_of(offset.value, offset.site),
                           inside_.position + offset.value.value(), offset.site);
  }

  /// The raw address, for atomics and other device functions that take one. Kernels only.
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS T* get() const { return inside_.data; }

  /// Whether it is not null.
  CUDASAFE_HOST_DEVICE constexpr explicit operator bool() const noexcept {
    return inside_.data != nullptr;
  }

  /// Moves forward by `offset` elements.
  CUDASAFE_HOST_DEVICE constexpr device_ptr& operator+=(detail::flat_offset offset) noexcept {
    inside_.data += offset.value.value();
    inside_.position += offset.value.value();
    return *this;
  }
  /// Moves back by `offset` elements.
  CUDASAFE_HOST_DEVICE constexpr device_ptr& operator-=(detail::flat_offset offset) noexcept {
    return *this += -offset.value;
  }
  /// Moves to the next element.
  CUDASAFE_HOST_DEVICE constexpr device_ptr& operator++() noexcept { return *this += index64{1}; }
  /// Moves to the previous element.
  CUDASAFE_HOST_DEVICE constexpr device_ptr& operator--() noexcept { return *this -= index64{1}; }
  /// Moves to the next element, and returns the old position.
  CUDASAFE_HOST_DEVICE constexpr device_ptr operator++(int) noexcept {
    return ++*this - index64{1};
  }
  /// Moves to the previous element, and returns the old position.
  CUDASAFE_HOST_DEVICE constexpr device_ptr operator--(int) noexcept {
    return --*this + index64{1};
  }

  /// The position `offset` elements after `start`.
  CUDASAFE_HOST_DEVICE friend constexpr device_ptr operator+(device_ptr start,
                                                             detail::flat_offset offset) noexcept {
    return start += offset;
  }
  /// The position `offset` elements after `start`.
  CUDASAFE_HOST_DEVICE friend constexpr device_ptr operator+(detail::flat_offset offset,
                                                             device_ptr start) noexcept {
    return start += offset;
  }
  /// The position `offset` elements before `start`.
  CUDASAFE_HOST_DEVICE friend constexpr device_ptr operator-(device_ptr start,
                                                             detail::flat_offset offset) noexcept {
    return start -= offset;
  }
  /// The number of elements from `b` to `a`.
  CUDASAFE_HOST_DEVICE friend constexpr difference_type operator-(device_ptr a,
                                                                  device_ptr b) noexcept {
    return a.inside_.data - b.inside_.data;
  }

  // Each comparison is written out, because device code cannot use std::strong_ordering.

  /// Whether the addresses are equal.
  CUDASAFE_HOST_DEVICE friend constexpr bool operator==(device_ptr a, device_ptr b) noexcept {
    return a.inside_.data == b.inside_.data;
  }
  /// Whether `a` has the lower address.
  CUDASAFE_HOST_DEVICE friend constexpr bool operator<(device_ptr a, device_ptr b) noexcept {
    return a.inside_.data < b.inside_.data;
  }
  /// Whether `a` has the higher address.
  CUDASAFE_HOST_DEVICE friend constexpr bool operator>(device_ptr a, device_ptr b) noexcept {
    return b < a;
  }
  /// Whether `a` is at or before `b`.
  CUDASAFE_HOST_DEVICE friend constexpr bool operator<=(device_ptr a, device_ptr b) noexcept {
    return !(b < a);
  }
  /// Whether `a` is at or after `b`.
  CUDASAFE_HOST_DEVICE friend constexpr bool operator>=(device_ptr a, device_ptr b) noexcept {
    return !(a < b);
  }

 private:
  friend struct detail::access;
  template <element>
  friend class device_ptr;

  CUDASAFE_HOST_DEVICE constexpr device_ptr(T* data, index64 size, detail::token key) noexcept
      : inside_{data, 0, size.value(), key} {}

  [[nodiscard]] CUDASAFE_HOST_DEVICE T* address_of(index64 offset, detail::check_site site) const {
    detail::expect_subscript(inside_.position + offset, inside_.extent, site);
    return inside_.data + offset.value();
  }

  // `data` is `position` elements into the original `extent`.
  struct {
    T* data = nullptr;
    std::int64_t position = 0;
    std::int64_t extent = 0;
    detail::token key;
  } inside_;
};

template <element T>
struct argument_traits<device_ptr<T>> : detail::addressable_view {
  template <class Visit>
  static void views(const device_ptr<T>& value, Visit& visit) {
    const auto& inside = detail::access::inside(value);
    visit.add_pointer(inside, inside.extent == 1 && inside.position == 0);
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI
