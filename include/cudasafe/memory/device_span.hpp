#pragma once

#include <cstdint>
#include <cudasafe/memory/device_ptr.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class From, class To>
using with_const_of = std::conditional_t<std::is_const_v<From>, const To, To>;

// Defined with the inspection of types, which only the host needs.
template <class From, class To>
consteval bool require_reinterpretable();

}  // namespace detail

/// A view of consecutive elements that the GPU can reach. The host can slice it and hand it on,
/// but only kernels can read or write it. It does not own them.
template <element T>
class device_span {
 public:
  using element_type = T;
  using value_type = std::remove_cv_t<T>;
  using iterator = device_ptr<T>;

  /// An empty view.
  device_span() = default;

  /// Adds const.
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
  /// Whether there are none.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr bool empty() const noexcept { return size() == 0; }

  /// The element at `index`, which is 64-bit or a constant. Kernels only.
  CUDASAFE_DEVICE_ACCESS T& operator[](detail::flat_offset index) const {
    detail::expect_subscript(index.value, size());
    return inside_.data[index.value.value()];
  }

  /// The raw address, for device functions that take one. Kernels only.
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS T* data() const { return inside_.data; }

  /// The first element's place.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr iterator begin() const noexcept {
    return detail::access::make<iterator>(inside_.data, inside_.key);
  }
  /// The place after the last element.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr iterator end() const noexcept {
    return begin() + size();
  }

  /// The `count` elements from `offset`, which is 64-bit or a constant.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span subspan(detail::flat_offset offset,
                                                                   index64 count,
                                                                   source_line where = {}) const {
    detail::expect_slice(offset.value, count, size(), where);
    return {inside_.data + offset.value.value(), count, inside_.key};
  }

  /// The elements from `offset` to the end.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span subspan(detail::flat_offset offset,
                                                                   source_line where = {}) const {
    return subspan(offset, size() - offset.value, where);
  }

  /// The same bytes as elements of type `U`, such as `float4`. Checks size and alignment.
  template <element U>
  [[nodiscard]] CUDASAFE_HOST_DEVICE device_span<detail::with_const_of<T, U>> as(
      source_line where = {}) const {
    static_assert(detail::require_reinterpretable<T, U>());
    using target = detail::with_const_of<T, U>;
    const index64 bytes = size() * sizeof(T);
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
struct argument_traits<device_span<T>> : detail::addressable_view {};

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
