// Checked conversions to views with 32-bit offsets, which need fewer registers.
#pragma once

#include <cudasafe/layout/slice.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Whether the view's size, extents and largest offset all fit in a signed 32-bit integer.
template <mdspan_view View>
[[nodiscard]] bool fits_32_bits(const View& view) {
  // A zero extent counts as 1, because the strides of an empty view must fit too.
  index64 size = 1;
  for (std::size_t axis = 0; axis != View::rank(); ++axis) size *= max(view.extent(axis), 1);
  return detail::fits<std::int32_t>(size) &&
         detail::fits<std::int32_t>(view.mapping().required_span_size());
}

/// Returns the same view with 32-bit offsets.
///
/// @throws usage_error unless `fits_32_bits(view)`.
template <mdspan_view View>
[[nodiscard]] auto narrow_view(const View& view, source_line where = {}) {
  if (!fits_32_bits(view)) {
    detail::fail("the view does not fit 32-bit offsets; keep it 64-bit, or use dispatch_index",
                 {{"largest offset", index64{view.mapping().required_span_size()} - 1},
                  {"size", view.size()}},
                 where);
  }
  // The stride of an axis of extent 1, or of an empty view, is never used and may not fit.
  coords<View::rank()> strides = view.strides();
  for (std::size_t axis = 0; axis != View::rank(); ++axis) {
    if (!detail::fits<std::int32_t>(strides[axis])) strides[axis] = 0;
  }
  using narrowed = detail::with_index<std::int32_t, typename View::extents_type>::type;
  return detail::make_subview<typename View::element_type, narrowed, typename View::layout_type>(
      view, 0, view.shape(), strides);
}

/// Calls `function` with 32-bit versions of `views` if all of them fit, and otherwise with the
/// originals. Returns what `function` returns.
///
/// @pre `function` accepts both kinds of view, and returns the same type for both.
///
/// ```cpp
/// const std::size_t width = cs::dispatch_index(
///     [&]<class View>(View view) {
///       cs::launch(stream, cs::occupy(), number_positions<View>, view.shape(), view);
///       return sizeof(typename View::extents_type::index_type);
///     },
///     numbered.view());
/// ```
template <class Function, mdspan_view... Views>
  requires std::invocable<Function&, const Views&...>
decltype(auto) dispatch_index(Function&& function, const Views&... views) {
  if constexpr ((detail::static_size_fits<typename detail::with_index<
                     std::int32_t, typename Views::extents_type>::type>() &&
                 ...)) {
    if ((fits_32_bits(views) && ...)) return function(narrow_view(views)...);
  }
  return function(views...);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
