// The owner of an array of pointers to other buffers, in device memory.
#pragma once

#include <cudasafe/memory/copy.hpp>
#include <cudasafe/memory/detail/row_table.hpp>
#include <initializer_list>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// What the host remembers of a table's rows, for checks on calls that take the table.
struct row_summary {
  index64 shortest = INT64_MAX;
  std::uint64_t address_bits = 0;  // of all rows together, which shows their common alignment

  void add(const void* first, index64 length) noexcept {
    shortest = min(shortest, length);
    address_bits |= word_of(first);
  }

  template <class Table>
  static row_summary of(const Table& table) noexcept {
    return table.summary_;
  }
};

}  // namespace detail

/// Owns a device array of pointers to buffers or slices, with their lengths, and keeps their memory
/// alive. A kernel receives it as a `device_rows`. The entries are raw pointers, so it also serves
/// as the pointer array of a batched cuBLAS call.
///
/// ```cpp
/// const cs::device_ptr_array<const float> reals(stream, {device_image, device_sound});
/// ```
template <element T>
class device_ptr_array : public detail::row_table<T> {
 public:
  /// An array with no rows.
  device_ptr_array() = default;

  /// Uploads pointers to the listed buffers or views.
  ///
  /// @throws usage_error if the stream is being captured, or a view's owner has been destroyed.
  /// @throws out_of_memory if the device has too little memory.
  device_ptr_array(stream_ref stream, std::initializer_list<device_span<T>> rows,
                   source_line where = {}) {
    build(stream, rows, where);
  }

  /// Uploads pointers to a range of buffers or views. It throws as the list form does.
  template <detail::iterable Rows>
    requires std::convertible_to<detail::item_of<Rows>, device_span<T>>
  device_ptr_array(stream_ref stream, Rows&& rows, source_line where = {}) {
    build(stream, rows, where);
  }

  CUDASAFE_PAGEABLE_CAPTURE device_ptr_array(const recorder&,
                                             std::initializer_list<device_span<T>>);
  template <detail::iterable Rows>
  CUDASAFE_PAGEABLE_CAPTURE device_ptr_array(const recorder&, Rows&&);
  template <element U>
  CUDASAFE_REFUSE(
      "a raw pointer could point to host memory; list buffers, views, or borrow(pointer, count)")
  device_ptr_array(stream_ref, std::initializer_list<U*>);
  CUDASAFE_MOVE_ONLY(device_ptr_array);

 private:
  friend struct detail::row_summary;

  template <detail::iterable Rows>
  void build(stream_ref stream, Rows& rows, source_line where) {
    std::vector<device_span<T>> spans;
    spans.reserve(static_cast<std::size_t>(std::ranges::distance(rows)));
    for (const device_span<T> row : rows) spans.push_back(row);
    const index64 count = spans.size();
    std::vector<detail::deferred<std::int64_t, T>> image(2 * spans.size());
    for (index64 row = 0; const device_span<T> span : spans) {
      detail::write_table_row(image.data(), count, row++, detail::access::inside(span).data,
                              span.size());
      summary_.add(detail::access::inside(span).data, span.size());
    }

    const detail::stream_handle& handle = detail::handle_of(stream);
    detail::storage table(
        detail::allocate_on_device(handle, count * detail::table_bytes_per_row, where), count);
    if (count == 0) return;
    table.keep_views_of(spans.data(), count, where, 0, sizeof(T*));
    const detail::endpoint from = detail::endpoint_at(image, where);
    detail::copy_bytes(
        handle, from, {table.block()->address, from.count, from.element_bytes, table.block().key()},
        where, &*table.block());
    this->inside_ = std::move(table);
  }

  detail::row_summary summary_;
};

template <element T>
struct argument_traits<device_ptr_array<T>> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
