// Views a flat buffer or span as a multi-dimensional array.
#pragma once

#include <cudasafe/layout/device_mdspan.hpp>
#include <cudasafe/memory/detail/endpoint.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// A braced list can deduce the length of an array, but not the rank of a `coords`. Functions that
// take a shape therefore have an overload for arrays.
template <std::size_t Rank>
CUDASAFE_HOST_DEVICE constexpr coords<Rank> to_coords(const index64 (&values)[Rank]) noexcept {
  coords<Rank> result;
  for (std::size_t axis = 0; axis != Rank; ++axis) result[axis] = values[axis];
  return result;
}

template <class Source>
consteval bool require_not_temporary_owner() {
  static_assert(
      std::is_lvalue_reference_v<Source> || !owner_type<Source>,
      "cudasafe: a view of a temporary owner would be stale at once; give the owner a name");
  return true;
}

template <layout_type Layout, element T, std::size_t Rank>
device_mdspan<T, dims<Rank>, Layout> make_mdspan(device_span<T> elements, const coords<Rank>& shape,
                                                 const coords<Rank>& strides) {
  return access::make<device_mdspan<T, dims<Rank>, Layout>>(access::inside(elements).data, shape,
                                                            strides, access::inside(elements).key);
}

}  // namespace detail

/// Views a whole buffer or span as a dense array of the given shape.
///
/// @pre The product of the extents equals the number of elements.
/// @throws usage_error if it does not, or if an extent is negative.
///
/// ```cpp
/// cs::launch(theirs, cs::cover(rows), sum_rows, cs::as_mdspan(matrix, {rows, columns}), sums);
/// ```
template <detail::dense_layout Layout = row_major, detail::gpu_range Source, std::size_t Rank>
[[nodiscard]] auto as_mdspan(Source&& source, const coords<Rank>& shape, source_line where = {}) {
  static_assert(detail::require_not_temporary_owner<Source>());
  const auto elements = detail::flat_span(source, where);
  const index64 size = detail::checked_volume(shape, where);
  if (size != elements.size()) {
    detail::fail("the shape has another size than the elements; take a subspan",
                 {{"shape's size", size}, {"elements", elements.size()}}, where);
  }
  return detail::make_mdspan<Layout>(elements, shape, {});
}

/// The same, for a shape in braces.
template <detail::dense_layout Layout = row_major, detail::gpu_range Source, std::size_t Rank>
[[nodiscard]] auto as_mdspan(Source&& source, const index64 (&shape)[Rank],
                             source_line where = {}) {
  static_assert(detail::require_not_temporary_owner<Source>());
  return as_mdspan<Layout>(source, detail::to_coords(shape), where);
}

/// Views a buffer or span as a `strided` array. The strides count elements.
///
/// @throws usage_error if an extent or stride is negative, or if the view would reach past the end
///   of `source`.
template <detail::gpu_range Source, std::size_t Rank>
[[nodiscard]] auto as_mdspan(Source&& source, const coords<Rank>& shape,
                             const std::type_identity_t<coords<Rank>>& strides,
                             source_line where = {}) {
  static_assert(detail::require_not_temporary_owner<Source>());
  const auto elements = detail::flat_span(source, where);
  const index64 span_size = detail::checked_span_size(shape, strides, where);
  if (span_size > elements.size()) {
    detail::fail("the strides reach past the elements",
                 {{"largest offset", span_size - 1}, {"elements", elements.size()}}, where);
  }
  return detail::make_mdspan<strided>(elements, shape, strides);
}

/// The same, for a shape in braces.
template <detail::gpu_range Source, std::size_t Rank>
[[nodiscard]] auto as_mdspan(Source&& source, const index64 (&shape)[Rank],
                             const std::type_identity_t<coords<Rank>>& strides,
                             source_line where = {}) {
  static_assert(detail::require_not_temporary_owner<Source>());
  return as_mdspan(source, detail::to_coords(shape), strides, where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
