// The owner of rows of different lengths in one device allocation.
#pragma once

#include <cstring>
#include <cudasafe/memory/copy.hpp>
#include <cudasafe/memory/detail/row_table.hpp>
#include <cudasafe/memory/host_buffers.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class Rows>
concept range_of_ranges = iterable<Rows> && iterable<item_of<Rows>>;

template <range_of_ranges Rows>
using row_value = std::ranges::range_value_t<item_of<Rows>>;

}  // namespace detail

/// Owns rows of different lengths, stored one after another in one allocation. A kernel receives it
/// as a `device_rows`.
///
/// ```cpp
/// const cs::device_jagged<unsigned> bits(stream, flags);
/// ```
template <element T>
class device_jagged : public detail::row_table<detail::viewed_element<T>> {
  using viewed = detail::viewed_element<T>;

 public:
  /// The type of the elements.
  using value_type = T;

  /// An array with no rows.
  device_jagged() = default;

  /// Uploads a range of ranges with a single asynchronous copy. `rows` may be destroyed afterwards.
  ///
  /// @throws usage_error if the stream is being captured.
  /// @throws out_of_memory if device memory, or pinned memory for staging, runs out.
  template <detail::range_of_ranges Rows>
  device_jagged(stream_ref stream, Rows&& rows, source_line where = {}) {
    static_assert(std::is_same_v<detail::row_value<Rows>, T>,
                  "cudasafe: the rows must have the jagged array's element type");
    build(stream, rows, where);
  }

  /// Uploads the listed rows.
  device_jagged(stream_ref stream, std::initializer_list<std::initializer_list<T>> rows,
                source_line where = {}) {
    build(stream, rows, where);
  }

  CUDASAFE_PAGEABLE_CAPTURE device_jagged(const recorder&,
                                          std::initializer_list<std::initializer_list<T>>);
  template <detail::range_of_ranges Rows>
  CUDASAFE_PAGEABLE_CAPTURE device_jagged(const recorder&, Rows&&);
  CUDASAFE_MOVE_ONLY(device_jagged);

  /// A view of all rows' elements.
  [[nodiscard]] device_span<viewed> values(source_line where = {}) & { return all<viewed>(where); }
  /// A read-only view of all rows' elements.
  [[nodiscard]] device_span<const T> values(source_line where = {}) const& {
    return all<const T>(where);
  }
  CUDASAFE_TEMPORARY_VIEW device_span<viewed> values() const&&;

  /// A view of one row. Throws `usage_error` if `number` is out of range.
  [[nodiscard]] device_span<viewed> row(index64 number, source_line where = {}) & {
    return one<viewed>(number, where);
  }
  /// A read-only view of one row.
  [[nodiscard]] device_span<const T> row(index64 number, source_line where = {}) const& {
    return one<const T>(number, where);
  }
  CUDASAFE_TEMPORARY_VIEW device_span<viewed> row(index64) const&&;

 private:
  // The elements follow the row table in the allocation, with the same alignment as a buffer's.
  static index64 values_offset(index64 rows) noexcept {
    return detail::round_up(rows * detail::table_bytes_per_row, 256);
  }

  template <element U>
  [[nodiscard]] device_span<U> all(source_line where) const {
    const device_span<std::byte> block = this->inside_.template span<std::byte>(where);
    if (block.empty()) return {};
    const auto& inside = detail::access::inside(block);
    return detail::make_span(reinterpret_cast<U*>(inside.data + values_offset(inside.size).value()),
                             starts_.back(), inside.key);
  }

  template <element U>
  [[nodiscard]] device_span<U> one(index64 number, source_line where) const {
    const device_span<U> elements = all<U>(where);
    detail::expect_subscript(number, this->size(), where);
    const auto position = static_cast<std::size_t>(number);
    return elements.subspan(starts_[position], starts_[position + 1] - starts_[position]);
  }

  // Work that gets the table reaches the elements through it.
  void add_rows_to_table(detail::memory_block& block, const void* elements) const {
    auto touched =
        detail::memory_access::to(elements, starts_.back() * sizeof(T), detail::access_mode::write);
    touched.stored_views = detail::access_mode::write;
    touched.stored_at = reinterpret_cast<std::intptr_t>(block.address);
    block.accesses.push_back({&block, touched});
  }

  template <detail::iterable Row>
  static void write_row(Row& source, std::byte* target) {
    if constexpr (std::ranges::contiguous_range<Row> && std::ranges::sized_range<Row>) {
      if (!std::ranges::empty(source))
        std::memcpy(target, std::ranges::data(source), std::ranges::size(source) * sizeof(T));
    } else {
      for (const T value : source) {
        std::memcpy(target, &value, sizeof(T));
        target += sizeof(T);
      }
    }
  }

  template <detail::range_of_ranges Rows>
  void build(stream_ref stream, Rows& rows, source_line where) {
    if (stream.capturing(where)) detail::fail(CUDASAFE_PAGEABLE_RULE, {}, where);
    starts_.push_back(0);
    for (auto&& source : rows) starts_.push_back(starts_.back() + std::ranges::distance(source));
    const index64 count = starts_.size() - 1;
    if (count == 0) return;

    const index64 offset = values_offset(count);
    const index64 bytes = offset + detail::bytes_for<T>(starts_.back(), where);
    detail::storage block(detail::allocate_on_device(detail::handle_of(stream), bytes, where),
                          count);
    std::byte* const device_values =
        static_cast<std::byte*>(block.block()->address) + offset.value();

    pinned_buffer<std::byte> staging(bytes, where);
    std::byte* const image = detail::host_span(staging.view(where)).data();
    std::memset(image, 0, static_cast<std::size_t>(offset));
    for (std::size_t number = 0; auto&& source : rows) {
      const std::int64_t start = starts_[number] * sizeof(T);
      detail::write_table_row(image, count, number, device_values + start,
                              starts_[number + 1] - starts_[number]);
      write_row(source, image + offset.value() + start);
      ++number;
    }
    block.keep_views_of(reinterpret_cast<const T*>(image + offset.value()), starts_.back(), where,
                        offset);
    add_rows_to_table(*block.block(), device_values);
    detail::copy_bytes(detail::handle_of(stream), detail::endpoint_at(staging, where),
                       {block.block()->address, bytes, 1, block.block().key()}, where,
                       &*block.block());
    this->inside_ = std::move(block);
  }

  detail::list<index64> starts_;
};

/// Deduces the element type from the rows.
template <detail::range_of_ranges Rows>
device_jagged(stream_ref, Rows&&) -> device_jagged<detail::row_value<Rows>>;

template <element T>
struct argument_traits<device_jagged<T>> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
