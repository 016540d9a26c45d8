// The view that replaces a raw pointer in a kernel whose indices are 32-bit.
#pragma once

#include <cstdint>
#include <cudasafe/memory/device_span.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// `To` is the same element type as `From`, or adds const or volatile to it.
template <class From, class To>
concept qualifiable_as = std::is_convertible_v<From (*)[], To (*)[]>;

// Unlike `expect`, this also traps in unchecked kernels, since it is what makes 32 bits safe.
CUDASAFE_HOST_DEVICE constexpr void require_32_bit_size(index64 size,
                                                        [[maybe_unused]] source_line where) {
  if (size <= INT32_MAX) return;
  constexpr const char* rule =
      "too many elements for the 32-bit offsets of a device_span32; use a device_span, with "
      "index64 "
      "indices";
#ifdef __CUDA_ARCH__
  trap(rule, {"size", size}, {"limit", INT32_MAX}, where);
#else
  fail(rule, {{"size", size}, {"limit", INT32_MAX}}, where);
#endif
}

}  // namespace detail

/// A view of fewer than 2^31 contiguous elements, which a kernel uses as it would a `T*`. It takes
/// any integer as a subscript or offset, because a launch throws `usage_error` if the size or the
/// grid could overflow an `int`. It remembers the bounds of the elements that it was made from, and
/// checked builds trap on an access outside them. It does not own the elements.
///
/// ```cpp
/// __global__ void scale_span32(cs::device_span32<float> values, int count, float factor) {
/// ```
template <element T>
class device_span32 {
 public:
  /// `T`, which may be const or volatile.
  using element_type = T;
  /// `T` without const or volatile.
  using value_type = std::remove_cv_t<T>;
  /// The type of the distance between two positions.
  using difference_type = std::ptrdiff_t;
  /// The result of dereferencing.
  using reference = T&;
  /// The raw pointer type.
  using pointer = T*;
  /// Like a pointer, it is a random-access iterator.
  using iterator_category = std::random_access_iterator_tag;

  /// A null view, with no elements.
  device_span32() = default;
  /// A null view, with no elements.
  CUDASAFE_HOST_DEVICE constexpr device_span32(std::nullptr_t /*null*/) noexcept {}

  /// Adds const or volatile to the elements.
  template <detail::qualifiable_as<T> U>
  CUDASAFE_HOST_DEVICE constexpr device_span32(device_span32<U> other) noexcept
      : inside_{other.inside_.data, other.inside_.position, other.inside_.extent,
                other.inside_.key} {}

  /// Views `elements`.
  ///
  /// @throws usage_error if there are 2^31 or more. A kernel traps instead, in every build.
  template <detail::qualifiable_as<T> U>
  CUDASAFE_HOST_DEVICE constexpr device_span32(device_span<U> elements, source_line where = {})
      : inside_{detail::access::inside(elements).data, 0, elements.size().value(),
                detail::access::inside(elements).key} {
    detail::require_32_bit_size(elements.size(), where);
  }

  /// Views a buffer, so that a buffer can initialize a struct's `device_span32` member.
  ///
  /// @throws usage_error if it has 2^31 or more elements.
  template <detail::buffer_of<std::remove_volatile_t<T>> Buffer>
  device_span32(Buffer& elements, source_line where = {}) : device_span32(elements.view(), where) {}

  template <detail::buffer_of<std::remove_volatile_t<T>> Buffer>
    requires(!std::is_reference_v<Buffer>)
  CUDASAFE_TEMPORARY_VIEW device_span32(Buffer&&);

  /// Takes a pointer to writable elements, with no known bounds, so that a conditional expression
  /// can choose between one and a read-only view. Kernels only.
  template <std::same_as<value_type> U>
    requires std::is_const_v<T>
  CUDASAFE_DEVICE_ACCESS device_span32(U* address)
      : inside_{address, unknown_extent / 2, unknown_extent, {}} {}

  /// Moves to a raw address, as in `x = &x[n]`. An address outside this view's elements has no
  /// known bounds, so accesses are then unchecked, and `size()` must not be called. Kernels only.
  template <detail::qualifiable_as<T> U>
  CUDASAFE_DEVICE_ACCESS device_span32& operator=(U* address) {
    const std::uintptr_t first = static_cast<std::uintptr_t>(*this) - inside_.position * sizeof(T);
    const std::uintptr_t position = (reinterpret_cast<std::uintptr_t>(address) - first) / sizeof(T);
    if (position < static_cast<std::uintptr_t>(inside_.extent)) {
      inside_ = {address, static_cast<std::int64_t>(position), inside_.extent, inside_.key};
    } else {
      inside_ = {address, unknown_extent / 2, unknown_extent, {}};
    }
    return *this;
  }

  /// The number of elements from here to the end, or 0 if arithmetic has left the elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr int size() const noexcept {
#ifdef __CUDA_ARCH__
    detail::expect(
        inside_.extent != unknown_extent,
        "a device_span32 that was assigned a raw pointer has no size; swap with auto, not T*", {},
        {});
#endif
    const std::int64_t rest = inside_.extent - inside_.position;
    return inside_.position >= 0 && rest >= 0 && rest <= INT32_MAX ? static_cast<int>(rest) : 0;
  }
  /// The size in bytes, which may exceed 32 bits.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 size_bytes() const noexcept {
    return index64{size()} * sizeof(T);
  }
  /// Whether `size()` is 0.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr bool empty() const noexcept { return size() == 0; }

  /// The element at `index`, which may be negative after `x + n`. Kernels only.
  ///
  /// @pre It is one of the elements that the view was made from.
  CUDASAFE_DEVICE_ACCESS T& operator[](detail::any_index index) const {
    detail::expect_subscript(inside_.position + index.value, inside_.extent, index.site);
    return detail::watched(inside_.data[index.value.value()],
                           inside_.extent == unknown_extent
                               ? index.value.value()
                               : inside_.position + index.value.value(),
                           index.site);
  }
#if CUDASAFE_SANITIZE
  CUDASAFE_DEVICE_ACCESS friend T& operator*(detail::located<device_span32> at) {
    return at.view[{0, at.site}];
  }
#else
  /// The element at subscript 0. Kernels only.
  CUDASAFE_DEVICE_ACCESS T& operator*() const { return *operator->(); }
#endif
  /// A member of the element at subscript 0. Kernels only.
  CUDASAFE_DEVICE_ACCESS T* operator->() const {
    detail::expect_subscript(inside_.position, inside_.extent);
    return inside_.data;
  }

  /// The raw address, whose accesses are not checked. Kernels only.
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS T* data() const { return inside_.data; }
  /// Converts to a raw pointer as a `T*` would, and casts to others, as in `(float4*)(x + n)`.
  /// Kernels only.
  // As a template, this offers no built-in subscript that would compete with the checked one.
  template <class U>
    requires(!std::is_const_v<T> || std::is_const_v<U> || !std::is_same_v<const U, T>)
  CUDASAFE_DEVICE_ACCESS explicit(!std::is_convertible_v<T*, U*>) operator U*() const {
    return (U*)inside_.data;  // NOLINT(modernize-avoid-c-style-cast): it stands in for that cast
  }
  /// Casts to the address as a number, to test its alignment.
  template <std::integral Address>
    requires(sizeof(Address) == sizeof(T*))
  CUDASAFE_HOST_DEVICE explicit operator Address() const noexcept {
    return reinterpret_cast<Address>(inside_.data);
  }
  /// Converts to a 64-bit view of the elements from here to the end.
  template <element U>
    requires detail::viewable_as<T, U>
  CUDASAFE_HOST_DEVICE constexpr operator device_span<U>() const noexcept {
    return rest();
  }

  /// Whether it is not null.
  CUDASAFE_HOST_DEVICE constexpr explicit operator bool() const noexcept {
    return inside_.data != nullptr;
  }
  /// Whether it is null.
  CUDASAFE_HOST_DEVICE constexpr bool operator==(std::nullptr_t /*null*/) const noexcept {
    return inside_.data == nullptr;
  }

  /// Moves forward by `offset` elements, and keeps the bounds.
  template <detail::index_like Offset>
  CUDASAFE_HOST_DEVICE constexpr device_span32& operator+=(Offset offset) noexcept {
    const std::int64_t distance = detail::any_index(offset).value;
    inside_.data += distance;
    inside_.position += distance;
    return *this;
  }
  /// Moves back by `offset` elements, and keeps the bounds.
  template <detail::index_like Offset>
  CUDASAFE_HOST_DEVICE constexpr device_span32& operator-=(Offset offset) noexcept {
    return *this += -detail::any_index(offset).value;
  }
  /// Moves to the next element.
  CUDASAFE_HOST_DEVICE constexpr device_span32& operator++() noexcept { return *this += 1; }
  /// Moves to the previous element.
  CUDASAFE_HOST_DEVICE constexpr device_span32& operator--() noexcept { return *this -= 1; }
  /// Moves to the next element, and returns the old position.
  CUDASAFE_HOST_DEVICE constexpr device_span32 operator++(int) noexcept { return ++*this - 1; }
  /// Moves to the previous element, and returns the old position.
  CUDASAFE_HOST_DEVICE constexpr device_span32 operator--(int) noexcept { return --*this + 1; }

  /// The position `offset` elements after `start`.
  template <detail::index_like Offset>
  CUDASAFE_HOST_DEVICE friend constexpr device_span32 operator+(device_span32 start,
                                                                Offset offset) noexcept {
    return start += offset;
  }
  /// The position `offset` elements after `start`.
  template <detail::index_like Offset>
  CUDASAFE_HOST_DEVICE friend constexpr device_span32 operator+(Offset offset,
                                                                device_span32 start) noexcept {
    return start += offset;
  }
  /// The position `offset` elements before `start`.
  template <detail::index_like Offset>
  CUDASAFE_HOST_DEVICE friend constexpr device_span32 operator-(device_span32 start,
                                                                Offset offset) noexcept {
    return start -= offset;
  }

  /// This position, as an iterator.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span32 begin() const noexcept {
    return *this;
  }
  /// The position after the last element.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span32 end() const noexcept {
    return *this + size();
  }

  /// A view of `count` elements from `offset`, which become its bounds.
  ///
  /// @pre The slice lies within `size()`.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span32 subspan(index64 offset, index64 count,
                                                                     source_line where = {}) const {
    detail::expect_slice(offset, count, size(), where);
    return {inside_.data + offset.value(), count, inside_.key};
  }
  /// A view of the elements from `offset` to the end.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span32 subspan(index64 offset,
                                                                     source_line where = {}) const {
    return subspan(offset, size() - offset, where);
  }
  /// A view of the first `count` elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span32 first(index64 count,
                                                                   source_line where = {}) const {
    return subspan(0, count, where);
  }
  /// A view of the last `count` elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span32 last(index64 count,
                                                                  source_line where = {}) const {
    return subspan(size() - count, count, where);
  }

  /// A view of the bytes from here to the end as elements of type `U`, such as `float4`.
  ///
  /// @pre The data is aligned for `U`, and its size in bytes is a multiple of `sizeof(U)`.
  template <element U>
  [[nodiscard]] CUDASAFE_HOST_DEVICE device_span32<detail::with_const_of<T, U>> as(
      source_line where = {}) const {
    const auto elements = rest().template as<U>(where);
    using result = device_span32<detail::with_const_of<T, U>>;
    // Only smaller elements can be too many, so other casts need no check in a kernel.
    if constexpr (sizeof(U) < sizeof(T)) detail::require_32_bit_size(elements.size(), where);
    return result(detail::access::inside(elements).data, elements.size(), inside_.key);
  }

 private:
  friend struct detail::access;
  template <element>
  friend class device_span32;

  static constexpr std::int64_t unknown_extent = INT64_MAX;

  CUDASAFE_HOST_DEVICE constexpr device_span32(T* data, index64 size, detail::token key) noexcept
      : inside_{data, 0, size.value(), key} {}

  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span<T> rest() const noexcept {
    return detail::make_span(inside_.data, size(), inside_.key);
  }

  // `data` is `position` elements into the original `extent`. Both are 64-bit so that a wild offset
  // cannot wrap back into range. An unchecked kernel does not compute them unless it calls size().
  struct {
    T* data = nullptr;
    std::int64_t position = 0;
    std::int64_t extent = 0;
    detail::token key;
  } inside_;
};

/// Deduces the element type from a span.
template <element T>
device_span32(device_span<T>) -> device_span32<T>;

template <element T>
struct argument_traits<device_span32<T>> : detail::addressable_view {
  template <class Visit>
  static void views(const device_span32<T>& value, Visit& visit) {
    const auto& inside = detail::access::inside(value);
    visit.add_pointer(inside, inside.position == 0);
    visit.note_32_bit_extent(inside.extent);
  }
};

namespace detail {

template <class T>
concept span32_type = std::same_as<T, device_span32<typename T::element_type>>;

template <class A, class B>
concept span32_and_address = (span32_type<A> && (span32_type<B> || std::is_pointer_v<B>)) ||
                             (std::is_pointer_v<A> && span32_type<B>);

template <class Address>
CUDASAFE_HOST_DEVICE constexpr auto* address_in(Address position) noexcept {
  if constexpr (std::is_pointer_v<Address>) {
    return position;
  } else {
    return access::inside(position).data;
  }
}

}  // namespace detail

// A device_span32 compares with and subtracts from another, or a raw pointer, as its address does.
#define CUDASAFE_ADDRESS_OPERATOR(op)                                  \
  template <class A, class B>                                          \
    requires detail::span32_and_address<A, B>                          \
  CUDASAFE_HOST_DEVICE constexpr auto operator op(A a, B b) noexcept { \
    return detail::address_in(a) op detail::address_in(b);             \
  }
CUDASAFE_ADDRESS_OPERATOR(==)
CUDASAFE_ADDRESS_OPERATOR(!=)
CUDASAFE_ADDRESS_OPERATOR(<)
CUDASAFE_ADDRESS_OPERATOR(<=)
CUDASAFE_ADDRESS_OPERATOR(>)
CUDASAFE_ADDRESS_OPERATOR(>=)
CUDASAFE_ADDRESS_OPERATOR(-)
#undef CUDASAFE_ADDRESS_OPERATOR

}  // namespace cudasafe::inline CUDASAFE_ABI
