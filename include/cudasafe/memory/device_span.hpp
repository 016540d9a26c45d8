// The view of a contiguous range of device memory.
#pragma once

#include <cstdint>
#include <cudasafe/memory/device_ptr.hpp>

#define CUDASAFE_TEMPORARY_VIEW \
  CUDASAFE_REFUSE("a view of a temporary owner would be stale at once; give the owner a name")

#define CUDASAFE_NOT_A_POINTER                                                                   \
  CUDASAFE_REFUSE(                                                                               \
      "a span or buffer is not a pointer; write x.subspan(n) or x[n], or take a device_span32, " \
      "which has pointer arithmetic")                                                            \
  CUDASAFE_HOST_DEVICE

// Gives our message to pointer arithmetic on `type`. Each operand needs a conversion, so an
// operator that the user has defined for `type` is always the better match. The result, which is
// the last argument, should be a device_span32, so that its use causes no second error.
#define CUDASAFE_NO_POINTER_ARITHMETIC(type, ...)                                          \
  CUDASAFE_NOT_A_POINTER friend __VA_ARGS__ operator+(detail::converted<type>, index64) {  \
    return {};                                                                             \
  }                                                                                        \
  CUDASAFE_NOT_A_POINTER friend __VA_ARGS__ operator+(index64, detail::converted<type>) {  \
    return {};                                                                             \
  }                                                                                        \
  CUDASAFE_NOT_A_POINTER friend __VA_ARGS__ operator-(detail::converted<type>, index64) {  \
    return {};                                                                             \
  }                                                                                        \
  CUDASAFE_NOT_A_POINTER friend __VA_ARGS__ operator+=(detail::converted<type>, index64) { \
    return {};                                                                             \
  }                                                                                        \
  CUDASAFE_NOT_A_POINTER friend __VA_ARGS__ operator-=(detail::converted<type>, index64) { \
    return {};                                                                             \
  }                                                                                        \
  static_assert(true)

namespace cudasafe::inline CUDASAFE_ABI {

template <element T>
class device_span32;

namespace detail {

template <class T>
struct converted {
  CUDASAFE_HOST_DEVICE converted(const T& /*value*/) noexcept {}
};

template <class From, class To>
using with_const_of = std::conditional_t<std::is_const_v<From>, const To, To>;

// This is defined in storage.hpp, so that this header does not need the inspection of types.
template <class From, class To>
consteval bool require_reinterpretable();

}  // namespace detail

/// A view of contiguous elements that the GPU can access. It does not own them. Host code can slice
/// it and pass it on, but only device code can read or write the elements. A rule that a member
/// checks throws `usage_error` on the host, and traps in a kernel if `CUDASAFE_CHECKED` is set.
///
/// ```cpp
/// __global__ void saxpy(float a, cs::device_span<const float> x, cs::device_span<float> y) {
///   for (cs::index64 i : cs::grid_stride(y.size())) y[i] += a * x[i];
/// }
/// ```
template <element T>
class device_span {
 public:
  /// `T`, which may be const.
  using element_type = T;
  /// `T` without const or volatile.
  using value_type = std::remove_cv_t<T>;
  /// The type of `begin()` and `end()`.
  using iterator = device_ptr<T>;

  /// An empty view.
  device_span() = default;

  /// Converts a writable view into a read-only one.
  template <detail::viewable_as<T> U>
  CUDASAFE_HOST_DEVICE constexpr device_span(device_span<U> other) noexcept
      : inside_{other.inside_.data, other.inside_.size, other.inside_.key} {}

  template <integer Count>
  CUDASAFE_REFUSE(
      "a raw pointer could point to host memory; use borrow(pointer, count), or to_device")
  CUDASAFE_HOST_DEVICE device_span(T*, Count);

  /// The number of elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 size() const noexcept {
    return inside_.size;
  }
  /// The size in bytes.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 size_bytes() const noexcept {
    return size() * sizeof(T);
  }
  /// Whether the view has no elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr bool empty() const noexcept { return size() == 0; }

  /// The element at `index`, which must not be a run-time 32-bit value. Kernels only.
  ///
  /// @pre `0 <= index < size()`.
  CUDASAFE_DEVICE_ACCESS T& operator[](detail::flat_offset index) const {
    const index64 at(index.value);  // As in release_held_errors, for subscripts in templates.
    detail::expect_subscript(at, size(), index.site);
    return detail::watched(inside_.data[at.value()], at.value(), index.site);
  }

  /// The raw address, for device functions that take one. Kernels only.
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS T* data() const { return inside_.data; }

  /// An iterator to the first element.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr iterator begin() const noexcept {
    return detail::access::make<iterator>(inside_.data, size(), inside_.key);
  }
  /// An iterator past the last element.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr iterator end() const noexcept {
    return begin() + size();
  }

  /// A view of `count` elements from `offset`, which must not be a run-time 32-bit value.
  ///
  /// @pre The slice lies within this view.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span subspan(detail::flat_offset offset,
                                                                   index64 count,
                                                                   source_line where = {}) const {
    detail::expect_slice(offset.value, count, size(), where);
    return {inside_.data + offset.value.value(), count, inside_.key};
  }

  /// A view of the elements from `offset` to the end.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span subspan(detail::flat_offset offset,
                                                                   source_line where = {}) const {
    return subspan(offset, size() - offset.value, where);
  }

  /// A view of the first `count` elements.
  ///
  /// @pre `0 <= count <= size()`.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span first(index64 count,
                                                                 source_line where = {}) const {
    return subspan(index64{0}, count, where);
  }

  /// A view of the last `count` elements.
  ///
  /// @pre `0 <= count <= size()`.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span last(index64 count,
                                                                source_line where = {}) const {
    return subspan(size() - count, count, where);
  }

  CUDASAFE_NO_POINTER_ARITHMETIC(device_span, device_span32<T>);

  /// A view of the same bytes as elements of type `U`, such as `float4`.
  ///
  /// @pre The data is aligned for `U`, and its size in bytes is a multiple of `sizeof(U)`.
  template <element U>
  [[nodiscard]] CUDASAFE_HOST_DEVICE device_span<detail::with_const_of<T, U>> as(
      source_line where = {}) const {
    static_assert(detail::require_reinterpretable<T, U>());
    using target = detail::with_const_of<T, U>;
    const index64 bytes = size_bytes();
    const index64 misalignment = reinterpret_cast<std::uintptr_t>(inside_.data) % alignof(U);
    detail::expect(bytes % sizeof(U) == 0, "the view is not a whole number of the new elements",
                   {"bytes", bytes}, {"element size", sizeof(U)}, where);
    detail::expect(empty() || misalignment == 0, "the view is misaligned for the new element type",
                   {"bytes past alignment", misalignment}, {"alignment", alignof(U)}, where);
    return {reinterpret_cast<target*>(inside_.data), bytes / sizeof(U), inside_.key};
  }

 private:
  friend struct detail::access;
  template <element>
  friend class device_span;

  CUDASAFE_HOST_DEVICE constexpr device_span(T* data, index64 size, detail::token key) noexcept
      : inside_{data, size, key} {}

  struct {
    T* data = nullptr;
    index64 size;
    detail::token key;
  } inside_;
};

template <element T>
struct argument_traits<device_span<T>> : detail::addressable_view {
  template <class Visit>
  static void views(const device_span<T>& value, Visit& visit) {
    const auto& inside = detail::access::inside(value);
    visit.add_elements(inside.key, inside.data, inside.size);
  }
};

namespace detail {

template <element T>
CUDASAFE_HOST_DEVICE constexpr device_span<T> make_span(T* data, index64 size,
                                                        token key = {}) noexcept {
  return access::make<device_span<T>>(data, size, key);
}

template <class Buffer, class T>
concept buffer_of = requires(Buffer& buffer) {
  { buffer.view() } -> std::convertible_to<device_span<T>>;
};

template <class T>
concept span_type = std::same_as<T, device_span<typename T::element_type>>;

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
