// Permutes, reshapes, broadcasts and tiles views without copying. Each result has the same owner as
// its source, and each function also works in kernels.
#pragma once

#include <cudasafe/layout/as_mdspan.hpp>
#include <cudasafe/layout/slice.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <std::size_t... Axis>
consteval bool is_permutation() {
  return ((Axis < sizeof...(Axis)) && ...) &&
         ((std::size_t{1} << Axis % 64) | ... | 0) + 1 == std::size_t{1} << sizeof...(Axis);
}

template <mdspan_view View>
using layout_of_tile =
    std::conditional_t<one_of<typename View::layout_type, row_major, pitched>, pitched, strided>;

template <std::size_t Rank>
CUDASAFE_HOST_DEVICE constexpr bool in_row_major_order(const coords<Rank>& shape,
                                                       const coords<Rank>& strides) noexcept {
  const coords<Rank> dense = dense_strides<row_major>(shape);
  for (std::size_t axis = 0; axis != Rank; ++axis) {
    if (shape[axis] > 1 && strides[axis] != dense[axis]) return volume(shape) == 0;
  }
  return true;
}

}  // namespace detail

/// Reorders the axes: axis `i` of the result is axis `Axes[i]` of `view`. `permute<1, 0>(v)`
/// transposes a matrix. The result is `strided`, and no data moves.
///
/// ```cpp
/// cs::copy(stream, cs::permute<1, 0>(matrix.view()), turned);
/// ```
template <std::size_t... Axes, mdspan_view View>
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr auto permute(const View& view) {
  static_assert(sizeof...(Axes) == View::rank() && detail::is_permutation<Axes...>(),
                "cudasafe: a permutation must list each of the view's axes once");
  using source = View::extents_type;
  using result = cuda::std::extents<typename source::index_type,
                                    source::static_extent(Axes % source::rank())...>;
  return detail::make_subview<typename View::element_type, result, strided>(
      view, 0, {view.extent(Axes)...}, {view.stride(Axes)...});
}

/// Views the same elements with another shape.
///
/// @pre `view` is dense in row-major order, and `shape` has the same number of elements.
/// @throws usage_error if that does not hold. In a kernel, checked builds trap instead.
///
/// ```cpp
/// cs::reshape(result, {n * p * q, filters.extent(0)})
/// ```
template <mdspan_view View, std::size_t Rank>
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr auto reshape(const View& view,
                                                          const coords<Rank>& shape,
                                                          source_line where = {}) {
  const index64 size = detail::checked_volume(shape, where);
  detail::expect(size == view.size(), "a reshape must keep the size", {"new size", size},
                 {"old size", view.size()}, where);
  detail::expect(detail::in_row_major_order(view.shape(), view.strides()),
                 "only a view that is dense in row-major order can be reshaped; copy it first",
                 {"size", size}, {"span", view.mapping().required_span_size()}, where);
  return detail::make_subview<typename View::element_type, dims<Rank>, row_major>(view, 0, shape,
                                                                                  {});
}

/// The same, for a shape in braces.
template <mdspan_view View, std::size_t Rank>
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr auto reshape(const View& view,
                                                          const index64 (&shape)[Rank],
                                                          source_line where = {}) {
  return reshape(view, detail::to_coords(shape), where);
}

/// Returns a read-only view that repeats `view` along new leading axes and along axes of extent 1,
/// as NumPy's `broadcast_to` does.
///
/// @pre Each extent of `view` is 1, or equals the matching trailing extent of `shape`.
/// @throws usage_error if that does not hold. In a kernel, checked builds trap instead.
///
/// ```cpp
/// cs::copy(stream, cs::broadcast(cs::slice(rows.view(), 1, cs::full_extent), {2, 3}), padded);
/// ```
template <mdspan_view View, std::size_t Rank>
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr auto broadcast(const View& view,
                                                            const coords<Rank>& shape,
                                                            source_line where = {}) {
  static_assert(Rank >= View::rank(), "cudasafe: a broadcast cannot drop axes; slice instead");
  detail::checked_volume(shape, where);
  coords<Rank> strides;
  for (std::size_t axis = 0; axis != View::rank(); ++axis) {
    const std::size_t target = Rank - View::rank() + axis;
    detail::expect(view.extent(axis) == 1 || view.extent(axis) == shape[target],
                   "only an extent of 1 can be broadcast", {"extent", view.extent(axis)},
                   {"new extent", shape[target]}, where);
    if (view.extent(axis) != 1) strides[target] = view.stride(axis);
  }
  return detail::make_subview<const typename View::element_type, dims<Rank>, strided>(
      view, 0, shape, strides);
}

/// The same, for a shape in braces.
template <mdspan_view View, std::size_t Rank>
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr auto broadcast(const View& view,
                                                            const index64 (&shape)[Rank],
                                                            source_line where = {}) {
  return broadcast(view, detail::to_coords(shape), where);
}

/// The number of tiles of `tile_shape` that cover the view along each axis, counting partial ones.
template <mdspan_view View>
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr coords<View::rank()> tile_counts(
    const View& view, const coords<View::rank()>& tile_shape, source_line where = {}) {
  coords<View::rank()> counts;
  for (std::size_t axis = 0; axis != View::rank(); ++axis) {
    detail::expect(tile_shape[axis] > 0, "a tile's extents must be positive", {"axis", axis},
                   {"extent", tile_shape[axis]}, where);
    counts[axis] = ceil_div(view.extent(axis), tile_shape[axis]);
  }
  return counts;
}

/// Returns one tile of the view. `position` counts tiles, not elements. A tile at the end of an
/// axis may be smaller than `tile_shape`.
///
/// @pre `tile_shape` is positive, and `position` lies within `tile_counts(view, tile_shape)`.
/// @throws usage_error if that does not hold. In a kernel, checked builds trap instead.
///
/// ```cpp
/// const auto tile = cs::tile(all, {4, 8}, {i, j});
/// ```
template <mdspan_view View>
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr auto tile(const View& view,
                                                       const coords<View::rank()>& tile_shape,
                                                       const coords<View::rank()>& position,
                                                       source_line where = {}) {
  const coords<View::rank()> counts = tile_counts(view, tile_shape, where);
  coords<View::rank()> shape;
  index64 offset = 0;
  for (std::size_t axis = 0; axis != View::rank(); ++axis) {
    detail::expect(0 <= position[axis] && position[axis] < counts[axis], "tile out of range",
                   {"tile", position[axis]}, {"tiles", counts[axis]}, where);
    const index64 first = position[axis] * tile_shape[axis];
    shape[axis] = min(tile_shape[axis], view.extent(axis) - first);
    offset += first * view.stride(axis);
  }
  using result = cuda::std::dextents<typename View::extents_type::index_type, View::rank()>;
  return detail::make_subview<typename View::element_type, result, detail::layout_of_tile<View>>(
      view, offset, shape, view.strides());
}

}  // namespace cudasafe::inline CUDASAFE_ABI
