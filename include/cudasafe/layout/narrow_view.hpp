// The checked ways to 32-bit offsets, which save registers.
#pragma once

#include <cudasafe/layout/slice.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Whether the view's size, extents and largest reachable offset all fit 32 bits.
template <mdspan_view View>
[[nodiscard]] bool fits_32_bits(const View& view) {
  // A zero extent counts as one, since an empty view still computes its strides.
  index64 size = 1;
  for (std::size_t axis = 0; axis != View::rank(); ++axis) size *= max(view.extent(axis), 1);
  return detail::fits<std::int32_t>(size) &&
         detail::fits<std::int32_t>(view.mapping().required_span_size());
}

/// The same view with 32-bit offsets. Throws `usage_error` unless `fits_32_bits(view)`.
template <mdspan_view View>
[[nodiscard]] auto narrow_view(const View& view, source_line where = {}) {
  if (!fits_32_bits(view)) {
    detail::fail("the view does not fit 32-bit offsets; keep it 64-bit, or use dispatch_index",
                 {{"largest offset", index64{view.mapping().required_span_size()} - 1},
                  {"size", view.size()}},
                 where);
  }
  // A stride that is never taken may be too large.
  coords<View::rank()> strides = view.strides();
  for (std::size_t axis = 0; axis != View::rank(); ++axis) {
    if (!detail::fits<std::int32_t>(strides[axis])) strides[axis] = 0;
  }
  using narrowed = detail::with_index<std::int32_t, typename View::extents_type>::type;
  return detail::make_subview<typename View::element_type, narrowed, typename View::layout_type>(
      view, 0, view.shape(), strides);
}

/// Calls `function` with 32-bit views if all of them fit, and else with the views as they are.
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
