// The view of rows of different lengths, and the layout of its table.
#pragma once

#include <cudasafe/memory/device_span.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// A view of rows of different lengths, which is how a kernel receives a `device_ptr_array` or a
/// `device_jagged`. It also converts to a `T**` parameter of a kernel.
template <element T>
class device_rows {
 public:
  /// `T`, which may be const.
  using element_type = T;

  /// A view with no rows.
  device_rows() = default;

  /// Converts a writable view into a read-only one.
  template <detail::viewable_as<T> U>
  CUDASAFE_HOST_DEVICE constexpr device_rows(device_rows<U> other) noexcept
      : inside_{other.inside_.data, other.inside_.size, other.inside_.key} {}

  /// The number of rows.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 size() const noexcept {
    return inside_.size;
  }

  /// A view of one row. The subscript may have any integer type. Kernels only.
  CUDASAFE_DEVICE_ACCESS device_span<T> operator[](detail::any_index number) const {
    const index64 row = number.value;
    detail::expect_subscript(row, size(), number.site);
    const auto* lengths = reinterpret_cast<const std::int64_t*>(inside_.data + size().value());
    return detail::make_span(inside_.data[row.value()], lengths[row.value()], inside_.key);
  }

  /// One element. The coordinates may have any integer types. Kernels only.
  CUDASAFE_DEVICE_ACCESS T& operator()(detail::any_index row, index64 column) const {
    return (*this)[row][{column, row.site}];
  }

 private:
  friend struct detail::access;
  template <element>
  friend class device_rows;

  CUDASAFE_HOST_DEVICE constexpr device_rows(T* const* table, index64 size,
                                             detail::token key) noexcept
      : inside_{table, size, key} {}

  struct {
    T* const* data = nullptr;  // `size` pointers, then as many 64-bit lengths
    index64 size;
    detail::token key;
  } inside_;
};

template <element T>
struct argument_traits<device_rows<T>> : detail::addressable_view {
  template <class Visit>
  static void views(const device_rows<T>& value, Visit& visit) {
    const auto& inside = detail::access::inside(value);
    visit.add_rows(inside.key, inside.data, inside.size);
  }
};

namespace detail {

inline constexpr std::int64_t table_bytes_per_row = sizeof(void*) + sizeof(std::int64_t);

// Writes one row's pointer and length into the host's copy of a table that has `rows` rows.
inline void write_table_row(void* table, index64 rows, index64 row, const void* data,
                            index64 length) noexcept {
  std::int64_t* words = static_cast<std::int64_t*>(table);
  words[row.value()] = reinterpret_cast<std::intptr_t>(data);
  words[(rows + row).value()] = length;
}

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
