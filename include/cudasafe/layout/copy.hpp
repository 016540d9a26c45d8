// The overloads of `copy`, `fill` and `to_host` for multi-dimensional arrays and views.
#pragma once

#include <cudasafe/layout/detail/strided_copy.hpp>
#include <cudasafe/layout/device_mdspan.hpp>
#include <cudasafe/memory/transfer.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class T>
concept gpu_array = mdspan_view<view_type<T>>;

// Matches `std::mdspan`, `cuda::std::mdspan`, and other types with their interface.
template <class T>
concept host_mdspan = requires(std::remove_cvref_t<T> view) {
  { view.data_handle() } -> std::convertible_to<const typename decltype(view)::element_type*>;
  requires decltype(view)::is_always_strided();
};

// An "end" is the source or the destination of a copy.
template <class T>
concept shaped_end = gpu_array<T> || host_mdspan<T>;

template <class End>
auto element_type_at() {
  if constexpr (shaped_end<End>) {
    return std::type_identity<typename view_type<End>::element_type>{};
  } else {
    return std::type_identity<flat_element<End>>{};
  }
}

// The element type of the source or destination of a copy, with its const.
template <class End>
using end_element = decltype(element_type_at<End>())::type;

template <shaped_end End>
auto shape_at(End& end, source_line where) {
  return shape_of(view_of(end, where).mapping().extents());
}

// Checks one end of a copy against `shape`, and returns its address and strides. A flat range is
// treated as a row-major array of that shape.
template <class End, std::size_t Rank>
strided_end<Rank> strided_end_at(End& end, const coords<Rank>& shape, source_line where) {
  if constexpr (shaped_end<End>) {
    const auto view = view_of(end, where);
    static_assert(view_type<End>::rank() == Rank,
                  "cudasafe: a copy needs the same rank at both ends; reshape or slice one");
    for (std::size_t axis = 0; axis != Rank; ++axis) {
      if (shape_at(end, where)[axis] == shape[axis]) continue;
      fail("a copy needs the same shape at both ends",
           {{"axis", axis}, {"from", shape[axis]}, {"to", shape_at(end, where)[axis]}}, where);
    }
    using value = view_type<End>::value_type;
    if constexpr (gpu_array<End>) {
      return {const_cast<value*>(access::inside(view).data), view.strides(),
              access::inside(view).key, false};
    } else {
      return {const_cast<value*>(view.data_handle()), strides_of(view.mapping()), {}, true};
    }
  } else {
    const endpoint flat = endpoint_at(end, where);
    if (flat.count != volume(shape)) {
      fail("a copy needs the same size at both ends",
           {{"range", flat.count}, {"array", volume(shape)}}, where);
    }
    return {flat.address, dense_strides<row_major>(shape), flat.key, flat.foreign_host};
  }
}

template <class T>
concept copy_end = shaped_end<T> || flat_range<T>;

template <class T>
concept on_host = host_mdspan<T> || host_range<T>;

template <class From, class To>
concept shaped_copy = copy_end<From> && copy_end<To> && (shaped_end<From> || shaped_end<To>);

}  // namespace detail

/// Copies between two arrays or views of the same shape, in any layouts. One side may be an mdspan
/// of host memory, or a flat range that holds the elements in row-major order. When the call
/// returns, it has finished with any host memory that cudasafe does not own.
///
/// @pre `from` and `to` do not overlap. For strided views this is only partly checked.
/// @throws usage_error if the shapes differ, if `to` has a zero stride, or if pageable host memory
///   is used under capture.
///
/// ```cpp
/// cs::copy(stream, cs::permute<1, 0>(matrix.view()), turned);
/// ```
template <class From, class To>
  requires detail::shaped_copy<From, To>
void copy(stream_ref stream, From&& from, To&& to, source_line where = {}) {
  using value = std::remove_const_t<detail::end_element<From>>;
  static_assert(!detail::on_host<From> || !detail::on_host<To>,
                "cudasafe: both ends of the copy are on the host");
  static_assert(detail::require_copyable<value, detail::end_element<To>>());
  const auto run = [&]<std::size_t Rank>(const coords<Rank>& shape) {
    detail::strided_copy<value, Rank>(stream, shape, where)(
        detail::strided_end_at(from, shape, where), detail::strided_end_at(to, shape, where));
  };
  if constexpr (detail::shaped_end<From>) {
    run(detail::shape_at(from, where));
  } else {
    run(detail::shape_at(to, where));
  }
}

template <class From, class To>
  requires(detail::host_mdspan<From> && !detail::host_range<To>) ||
          (detail::host_mdspan<To> && !detail::host_range<From>)
CUDASAFE_PAGEABLE_CAPTURE void copy(const recorder&, From&&, To&&);

/// Sets every element of an array or view to `value`. Padding and other gaps are not written.
template <detail::gpu_array To>
void fill(stream_ref stream, To&& to, const typename detail::view_type<To>::value_type& value,
          source_line where = {}) {
  using view = detail::view_type<To>;
  using item = view::value_type;
  static_assert(detail::require_copyable<item, typename view::element_type>());
  const coords<view::rank()> shape = detail::shape_at(to, where);
  const detail::strided_end<view::rank()> target = detail::strided_end_at(to, shape, where);
  if (detail::volume(shape) == 0 ||
      detail::copy_plan(shape, target.strides, target.strides, sizeof(item)).axes.empty()) {
    detail::fill_elements(detail::handle_of(stream),
                          {target.address, detail::volume(shape), sizeof(item), target.key}, value,
                          where);
    return;
  }
  const device_buffer<item> one(stream, 1, value, where);
  const detail::endpoint source = detail::endpoint_at(one, where);
  detail::strided_copy<item, view::rank()>(stream, shape, where)(
      {source.address, {}, source.key, false}, target);
}

/// Synchronizes the stream, and returns the elements as a vector in row-major order, whatever the
/// source's layout.
///
/// @throws usage_error if the stream is capturing.
template <detail::gpu_array Source>
[[nodiscard]] auto to_host(stream_ref stream, const Source& source, source_line where = {}) {
  const auto view = detail::view_of(source, where);
  using item = decltype(view)::value_type;
  if constexpr (std::is_same_v<typename decltype(view)::layout_type, row_major>) {
    return to_host(stream, view.flat(), where);
  } else {
    if (stream.capturing(where)) detail::fail(CUDASAFE_PAGEABLE_RULE, {}, where);
    device_buffer<item> dense(stream, view.size(), where);
    copy(stream, view, dense, where);
    return to_host(stream, dense, where);
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI
