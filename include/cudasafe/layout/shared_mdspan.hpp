// Views shared memory as a multi-dimensional array, inside a kernel.
#pragma once

#include <cudasafe/layout/as_mdspan.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Extents with 32-bit offsets. Each size is a compile-time constant or `dynamic`.
template <std::size_t... Sizes>
using extents32 = cuda::std::extents<std::int32_t, Sizes...>;

#ifdef __CUDACC__
namespace detail {

// A shared_span, which this layer cannot name.
template <class T>
concept shared_range = requires { T::is_in_shared_memory; };

template <class Array, std::size_t... Axis>
CUDASAFE_HOST_DEVICE auto extents_of_array(std::index_sequence<Axis...>)
    -> extents32<std::extent_v<Array, Axis>...>;

}  // namespace detail

/// Views a `__shared__` array of any rank, with static extents. Kernels only.
///
/// ```cpp
/// __shared__ int padded[16][17];
/// const auto tile = cs::slice(cs::as_mdspan(padded), cs::full_extent, cs::range{0, 16});
/// ```
template <class Array>
  requires std::is_bounded_array_v<Array>
[[nodiscard]] __device__ auto as_mdspan(Array& array) {
  using item = std::remove_all_extents_t<Array>;
  using sizes =
      decltype(detail::extents_of_array<Array>(std::make_index_sequence<std::rank_v<Array>>{}));
  return detail::access::make<device_mdspan<item, sizes>>(reinterpret_cast<item*>(array),
                                                          detail::shape_of(sizes{}),
                                                          coords<sizes::rank()>{}, detail::token{});
}

/// Views a whole `shared_span` as a dense array of the given shape. Kernels only.
///
/// @pre The product of the extents equals the number of elements.
template <detail::dense_layout Layout = row_major, detail::shared_range Source, std::size_t Rank>
[[nodiscard]] __device__ auto as_mdspan(Source source, const index64 (&shape)[Rank],
                                        source_line where = {}) {
  const coords<Rank> sizes = detail::to_coords(shape);
  const index64 size = detail::checked_volume(sizes, where);
  detail::expect(size == source.size(),
                 "the shape has another size than the elements; take a subspan",
                 {"shape's size", size}, {"elements", source.size()}, where);
  return detail::access::make<device_mdspan<typename Source::element_type, dims32<Rank>, Layout>>(
      source.data(), sizes, coords<Rank>{}, detail::token{});
}

/// Views a `shared_span` as a `strided` array, for example with padded rows. Kernels only.
///
/// @pre The view does not reach past the elements.
template <detail::shared_range Source, std::size_t Rank>
[[nodiscard]] __device__ auto as_mdspan(Source source, const index64 (&shape)[Rank],
                                        const std::type_identity_t<coords<Rank>>& strides,
                                        source_line where = {}) {
  const coords<Rank> sizes = detail::to_coords(shape);
  const index64 span_size = detail::checked_span_size(sizes, strides, where);
  detail::expect(span_size <= source.size(), "the strides reach past the elements",
                 {"largest offset", span_size - 1}, {"elements", source.size()}, where);
  return detail::access::make<device_mdspan<typename Source::element_type, dims32<Rank>, strided>>(
      source.data(), sizes, strides, detail::token{});
}
#endif

}  // namespace cudasafe::inline CUDASAFE_ABI
