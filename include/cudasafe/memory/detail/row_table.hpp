// The base class of the two owners whose view is a `device_rows`.
#pragma once

#include <cudasafe/memory/detail/storage.hpp>
#include <cudasafe/memory/device_rows.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <element T>
class row_table {
 public:
  /// The element type of the view.
  using element_type = T;

  /// The number of rows.
  [[nodiscard]] index64 size() const noexcept { return inside_.count(); }

  /// A view of the rows, for kernels.
  [[nodiscard]] device_rows<T> view(source_line where = {}) & { return rows<T>(where); }
  /// A read-only view of the rows.
  [[nodiscard]] device_rows<const T> view(source_line where = {}) const& {
    return rows<const T>(where);
  }
  CUDASAFE_TEMPORARY_VIEW device_rows<T> view() const&&;

  CUDASAFE_CONVERTS_TO_VIEW(device_rows, T);

  CUDASAFE_REFUSE(
      "host code cannot access a table of pointers in device memory; give the rows to its "
      "constructor")
  T*& operator[](index64) const;

 protected:
  row_table() = default;

  friend struct access;
  storage inside_;

 private:
  template <element U>
  [[nodiscard]] device_rows<U> rows(source_line where) const {
    const device_span<U* const> table = inside_.span<U* const>(where);
    return access::make<device_rows<U>>(access::inside(table).data, table.size(),
                                        access::inside(table).key);
  }
};

template <class Range>
using item_of = decltype(*std::ranges::begin(std::declval<Range&>()));

template <class Range>
concept iterable = !opted_in<Range> && std::ranges::forward_range<Range>;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
