// Slicing: selects part of a view, axis by axis.
#pragma once

#include <cuda/std/tuple>
#include <cudasafe/layout/device_mdspan.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// In a slice, keeps a whole axis.
using cuda::std::full_extent;

/// In a slice, keeps the coordinates from `first` up to, but not including, `last`.
struct range {
  index64 first;
  index64 last;
};

/// In a slice, keeps every `step`th coordinate from `first` up to, but not including, `last`.
struct stepped_range {
  index64 first;
  index64 last;
  index64 step;
};

namespace detail {

template <class T>
concept whole_axis = std::is_same_v<T, cuda::std::full_extent_t>;

template <class T>
concept axis_selector = integer<T> || whole_axis<T> || one_of<T, range, stepped_range>;

// The matching `submdspan` selector. `submdspan` is used only to compute the result's extents type:
// which axes remain, and which stay static.
template <axis_selector T>
using mdspan_selector = std::conditional_t<
    integer<T>, std::int64_t,
    std::conditional_t<whole_axis<T>, T, cuda::std::tuple<std::size_t, std::size_t>>>;

template <extents_type Extents, axis_selector... Selectors>
using sliced_extents =
    decltype(cuda::std::submdspan(std::declval<cuda::std::mdspan<char, Extents>>(),
                                  mdspan_selector<Selectors>{}...))::extents_type;

// A row-major view stays dense if the selectors are any integers, then at most one `range`, then
// only `full_extent`.
template <axis_selector... Selectors>
consteval bool keeps_row_major() {
  bool dense = true;
  [[maybe_unused]] bool leading = true;
  ((dense =
        dense && (whole_axis<Selectors> || (leading && !std::is_same_v<Selectors, stepped_range>)),
    leading = leading && integer<Selectors>),
   ...);
  return dense;
}

// Whether the last axis remains, with its stride unchanged.
template <axis_selector... Selectors>
consteval bool keeps_last_axis() {
  bool kept = false;
  ((kept = whole_axis<Selectors> || std::is_same_v<Selectors, range>), ...);
  return kept;
}

template <layout_type Layout, axis_selector... Selectors>
using sliced_layout = std::conditional_t<
    std::is_same_v<Layout, row_major> && keeps_row_major<Selectors...>(), row_major,
    std::conditional_t<one_of<Layout, row_major, pitched> && keeps_last_axis<Selectors...>(),
                       pitched, strided>>;

// A view of part of `view`'s memory, with the same owner. It checks nothing.
template <element T, extents_type Extents, layout_type Layout, mdspan_view View>
CUDASAFE_HOST_DEVICE constexpr device_mdspan<T, Extents, Layout> make_subview(
    const View& view, index64 offset, const coords<Extents::rank()>& shape,
    const coords<Extents::rank()>& strides) noexcept {
  T* const data = access::inside(view).data + (volume(shape) == 0 ? 0 : offset.value());
  return access::make<device_mdspan<T, Extents, Layout>>(data, shape, strides,
                                                         access::inside(view).key);
}

// Accumulates the offset, shape and strides of a slice, one axis at a time.
template <std::size_t Rank>
struct slice_builder {
  index64 offset;
  coords<Rank> shape;
  coords<Rank> strides;
  std::size_t kept = 0;

  template <axis_selector Selector>
  CUDASAFE_HOST_DEVICE constexpr void select([[maybe_unused]] Selector selector, index64 extent,
                                             index64 stride, source_line where) {
    if constexpr (integer<Selector>) {
      expect(0 <= index64{selector} && index64{selector} < extent, "coordinate out of range",
             {"coordinate", selector}, {"extent", extent}, where);
      offset += selector * stride;
    } else if constexpr (whole_axis<Selector>) {
      select(range{0, extent}, extent, stride, where);
    } else if constexpr (std::is_same_v<Selector, range>) {
      select(stepped_range{selector.first, selector.last, 1}, extent, stride, where);
    } else {
      const auto [first, last, step] = selector;
      expect(0 <= first && first <= last, "the slice starts out of range", {"first", first},
             {"last", last}, where);
      expect(last <= extent, "the slice ends out of range", {"last", last}, {"extent", extent},
             where);
      expect(step > 0, "a slice's step must be positive", {"step", step}, {"extent", extent},
             where);
      shape[kept] = ceil_div(last - first, step);
      // With fewer than two coordinates the stride is never used, and the product could overflow.
      strides[kept] = shape[kept] > 1 ? stride * step : stride;
      if (first < extent) offset += first * stride;
      ++kept;
    }
  }
};

template <mdspan_view View, axis_selector... Selectors>
CUDASAFE_HOST_DEVICE constexpr auto slice_at(source_line where, const View& view,
                                             Selectors... selectors) {
  using result = sliced_extents<typename View::extents_type, Selectors...>;
  slice_builder<result::rank()> builder{};
  [[maybe_unused]] std::size_t axis = 0;
  ((builder.select(selectors, view.extent(axis), view.stride(axis), where), ++axis), ...);
  return make_subview<typename View::element_type, result,
                      sliced_layout<typename View::layout_type, Selectors...>>(
      view, builder.offset, builder.shape, builder.strides);
}

struct no_selector {};

template <class... Selectors>
inline constexpr std::size_t selector_count = (std::size_t{axis_selector<Selectors>} + ...);

template <mdspan_view View, class Selectors, std::size_t... Axis>
CUDASAFE_HOST_DEVICE constexpr auto slice_first(source_line where, const View& view,
                                                const Selectors& selectors,
                                                std::index_sequence<Axis...> /*axes*/) {
  return slice_at(where, view, cuda::std::get<Axis>(selectors)...);
}

}  // namespace detail

/// Selects part of a view of rank 1 to 8. Pass one selector for each axis: an integer, which drops
/// the axis, `full_extent`, a `range` or a `stepped_range`. The selectors' types decide the
/// result's layout, which is `row_major` or `pitched` where the source allows, and otherwise
/// `strided`.
///
/// @pre Each selector lies within its axis, and each step is positive.
/// @throws usage_error if that does not hold. In a kernel, checked builds trap instead.
///
/// ```cpp
/// const auto row = cs::slice(tile, threadIdx.y, cs::full_extent);
/// ```
// The selectors are not a parameter pack, because `where` could not follow one.
template <mdspan_view View, detail::axis_selector S0, class S1 = detail::no_selector,
          class S2 = detail::no_selector, class S3 = detail::no_selector,
          class S4 = detail::no_selector, class S5 = detail::no_selector,
          class S6 = detail::no_selector, class S7 = detail::no_selector>
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr auto slice(const View& view, S0 s0, S1 s1 = {},
                                                        S2 s2 = {}, S3 s3 = {}, S4 s4 = {},
                                                        S5 s5 = {}, S6 s6 = {}, S7 s7 = {},
                                                        source_line where = {}) {
  constexpr bool complete = detail::selector_count<S0, S1, S2, S3, S4, S5, S6, S7> == View::rank();
  static_assert(
      complete,
      "cudasafe: a slice needs one selector for each axis; full_extent keeps a whole one");
  if constexpr (complete) {
    return detail::slice_first(where, view, cuda::std::tuple(s0, s1, s2, s3, s4, s5, s6, s7),
                               std::make_index_sequence<View::rank()>{});
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI
