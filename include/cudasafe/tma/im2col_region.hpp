// The regions of an im2col map.
#pragma once

#include <cudasafe/tma/detail/im2col_origin.hpp>
#include <cudasafe/tma/region.hpp>

#define CUDASAFE_NOT_IM2COL                                                                       \
  CUDASAFE_REFUSE(                                                                                \
      "a tiled map was given to an im2col load; use tile_at, or build a tensor_map<tma::im2col, " \
      "...>")

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Returns the region of the input pixels that filter tap `tap` reads, for one tile of output
/// pixels that starts at `first_pixel`. Output pixels are numbered in row-major order across all
/// images. `channel_tile` selects the channels, in units of the tile's width. Padding, and anything
/// past the last image or channel, loads as zero, or as NaN with `nan_fill`.
///
/// @pre `map` is a `const __grid_constant__` kernel parameter, or a `map_ref`.
/// @pre `first_pixel` and `channel_tile` are not negative, and `tap` is inside the filter. Checked
///   builds trap otherwise.
///
/// ```cpp
/// barrier.load(tile, tma::pixels_from(map, first_pixel, {blockIdx.y}, 0));
/// ```
template <detail::im2col_map Map>
[[nodiscard]] __device__ __forceinline__ detail::im2col_region<Map> pixels_from(
    const Map& map, index64 first_pixel, const coords<detail::map_of<Map>::rank() - 2>& tap,
    index64 channel_tile, cache hint = cache::normal) {
  detail::expect(first_pixel >= 0 && channel_tile >= 0, "a pixel or channel number is negative",
                 {"pixel", first_pixel}, {"channel tile", channel_tile});
  const detail::map_of<Map>& source = detail::addressable_map(map);
  const auto channel =
      narrow<std::int32_t>(channel_tile * detail::plan_of<Map>::layout::columns, detail::nowhere());
  return {source, {&detail::access::inside(source).geometry, first_pixel, tap, channel}, hint};
}

template <detail::map_or_ref Map, std::size_t Rank>
  requires(!detail::im2col_map<Map>)
CUDASAFE_NOT_IM2COL __device__ detail::any_region pixels_from(const Map&, index64,
                                                              const index64 (&)[Rank], index64,
                                                              cache = {});

template <detail::map_or_ref Map, std::size_t Rank>
  requires(!detail::im2col_map<Map>)
CUDASAFE_NOT_IM2COL __device__ detail::any_region pixels_from(const Map&, index64,
                                                              const coords<Rank>&, index64,
                                                              cache = {});

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
