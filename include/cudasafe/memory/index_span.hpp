#pragma once

#include <concepts>
#include <cudasafe/memory/device_span.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Reads a table of short indices, such as CSR columns or page numbers, as `index64`. They were
/// stored, not computed, so they cannot have wrapped. As a kernel parameter it takes a buffer.
template <std::integral Index>
class index_span {
 public:
  /// An empty view.
  index_span() = default;

  /// Views `table`.
  template <detail::viewable_as<const Index> U>
  CUDASAFE_HOST_DEVICE constexpr index_span(device_span<U> table) noexcept : inside_(table) {}

  /// Views a buffer, as a member of a struct does.
  template <detail::buffer_of<const Index> Buffer>
  index_span(Buffer& table) : inside_(table) {}

  /// The number of indices.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 size() const noexcept {
    return inside_.size();
  }

  /// The index at `position`, widened. Kernels only.
  CUDASAFE_DEVICE_ACCESS index64 operator[](detail::flat_offset position) const {
    return inside_[position];
  }

 private:
  friend struct detail::access;

  device_span<const Index> inside_;
};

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
