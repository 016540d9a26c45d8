// The view that widens a table of stored indices to 64 bits.
#pragma once

#include <concepts>
#include <cudasafe/memory/device_span.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// A read-only view of a table of narrow indices, such as CSR columns or page numbers, that returns
/// them as `index64`. A 32-bit subscript is normally refused because the arithmetic that produced
/// it may have overflowed, but these values are only loaded. As a kernel parameter, it takes a
/// buffer or a `device_span`.
template <std::integral Index>
class index_span {
 public:
  /// An empty view.
  index_span() = default;

  /// Views `table`.
  template <detail::viewable_as<const Index> U>
  CUDASAFE_HOST_DEVICE constexpr index_span(device_span<U> table) noexcept : inside_(table) {}

  /// Views a buffer, so that a buffer can initialize a struct's `index_span` member.
  template <detail::buffer_of<const Index> Buffer>
  index_span(Buffer& table) : inside_(table) {}

  /// The number of indices.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 size() const noexcept {
    return inside_.size();
  }

  /// The index at `position`, widened to 64 bits. Kernels only.
  CUDASAFE_DEVICE_ACCESS index64 operator[](detail::flat_offset position) const {
    return inside_[position];
  }

 private:
  friend struct detail::access;

  device_span<const Index> inside_;
};

/// Deduces the index type from a span.
template <element T>
index_span(device_span<T>) -> index_span<std::remove_const_t<T>>;

template <std::integral Index>
struct argument_traits<index_span<Index>> {
  template <class Visit>
  static void views(const index_span<Index>& value, Visit& visit) {
    visit(detail::access::inside(value));
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI
