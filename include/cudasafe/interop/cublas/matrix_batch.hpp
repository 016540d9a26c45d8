// An array of pointers, seen as a batch of matrices.
#pragma once

#include <cudasafe/layout/extents.hpp>
#include <cudasafe/layout/layouts.hpp>
#include <cudasafe/memory/device_ptr_array.hpp>

namespace cudasafe::inline CUDASAFE_ABI::blas {

/// A view of a `device_ptr_array` whose rows each start with a dense matrix of one shape. It is
/// read-only if `T` is const.
template <element T>
class matrix_batch {
 public:
  /// `T`, which may be const.
  using element_type = T;
  /// `T` without const.
  using value_type = std::remove_const_t<T>;

  /// The number of matrices, their rows and their columns.
  [[nodiscard]] coords<3> shape() const noexcept {
    return {inside_.rows.size(), inside_.shape[0], inside_.shape[1]};
  }

  /// A view of the transpose of each matrix.
  [[nodiscard]] matrix_batch transposed() const noexcept {
    matrix_batch turned = *this;
    turned.inside_.shape = {inside_.shape[1], inside_.shape[0]};
    turned.inside_.strides = {inside_.strides[1], inside_.strides[0]};
    return turned;
  }

 private:
  friend struct detail::access;
  matrix_batch(device_rows<T> rows, const coords<2>& shape, const coords<2>& strides,
               std::uint64_t address_bits) noexcept
      : inside_{rows, shape, strides, address_bits} {}

  struct {
    device_rows<T> rows;
    coords<2> shape;
    coords<2> strides;
    std::uint64_t address_bits;
  } inside_;
};

/// Views each row of a `device_ptr_array` as a matrix of `shape`, which is (rows, columns).
///
/// @throws usage_error if an extent is negative, or a row is shorter than a matrix.
///
/// ```cpp
/// const auto right = blas::as_matrices(b, {n, k}).transposed();
/// ```
template <detail::dense_layout Layout = row_major, class Table>
  requires std::same_as<std::remove_const_t<Table>, device_ptr_array<typename Table::element_type>>
[[nodiscard]] auto as_matrices(Table& pointers, const coords<2>& shape, source_line where = {}) {
  const auto rows = pointers.view(where);
  const detail::row_summary known = detail::row_summary::of(pointers);
  detail::expect(detail::checked_volume(shape, where) <= known.shortest,
                 "a row of the pointer array is shorter than a matrix",
                 {"elements in a matrix", detail::volume(shape)}, {"shortest row", known.shortest},
                 where);
  return detail::access::make_on_host<matrix_batch<typename decltype(rows)::element_type>>(
      rows, shape, detail::dense_strides<Layout>(shape), known.address_bits);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::blas

template <cudasafe::element T>
struct cudasafe::argument_traits<cudasafe::blas::matrix_batch<T>> {
  template <class Visit>
  static void views(const blas::matrix_batch<T>& value, Visit& visit) {
    visit(detail::access::inside(value).rows);
  }
};
