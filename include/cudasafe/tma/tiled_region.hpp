// The regions of a tiled map.
#pragma once

#include <cudasafe/tma/detail/tiled_origin.hpp>
#include <cudasafe/tma/region.hpp>

#define CUDASAFE_NOT_TILED                                                        \
  CUDASAFE_REFUSE(                                                                \
      "an im2col map was given to a tiled transfer; use pixels_from, or build a " \
      "tensor_map<tma::tiled, ...>")

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Returns the region of the tile with index `position`, listed in the tensor's order of axes.
/// Along an axis that the tile does not span, the index is an element coordinate. Out-of-bounds
/// elements load as zero, or as NaN with `nan_fill`, and are not stored.
///
/// @pre `map` is a `const __grid_constant__` kernel parameter, or a `map_ref`.
/// @pre The coordinates of the tile's first element fit in 32 signed bits. Checked builds trap
///   otherwise.
///
/// ```cpp
/// barrier.load(a_tile, tma::tile_at(a, {blockIdx.x, k}));
/// ```
template <detail::tiled_map Map>
[[nodiscard]] __device__ __forceinline__ detail::tiled_region<Map> tile_at(
    const Map& map, const coords<detail::map_of<Map>::rank()>& position,
    cache hint = cache::normal) {
  using origin = detail::tiled_origin<detail::map_of<Map>>;
  return {detail::addressable_map(map),
          origin::template at<true>(position, std::make_index_sequence<origin::rank>{}), hint};
}

/// Like `tile_at`, but `position` gives the coordinates of the tile's first element. Use it for
/// tiles that overlap, such as those with a halo.
///
/// @pre The last coordinate, in bytes, is a multiple of 16, and a store has no negative coordinate.
///   Checked builds trap otherwise.
///
/// ```cpp
/// barrier.load(halo, tma::tile_from(in, {i * height - 1, j * width - margin}));
/// ```
template <detail::tiled_map Map>
[[nodiscard]] __device__ __forceinline__ detail::tiled_region<Map> tile_from(
    const Map& map, const coords<detail::map_of<Map>::rank()>& position,
    cache hint = cache::normal) {
  using origin = detail::tiled_origin<detail::map_of<Map>>;
  constexpr std::int64_t multiple =
      detail::chunk_bytes / sizeof(typename detail::map_of<Map>::value_type);
  detail::expect(position[origin::rank - 1] % multiple == 0,
                 "a tile's last coordinate must be a multiple of 16 bytes",
                 {"coordinate", position[origin::rank - 1]}, {"multiple", multiple});
  return {detail::addressable_map(map),
          origin::template at<false>(position, std::make_index_sequence<origin::rank>{}), hint};
}

template <detail::map_or_ref Map, std::size_t Rank>
  requires(!detail::tiled_map<Map>)
CUDASAFE_NOT_TILED __device__ detail::tiled_region<Map> tile_at(const Map&, const index64 (&)[Rank],
                                                                cache = {});

template <detail::map_or_ref Map, std::size_t Rank>
  requires(!detail::tiled_map<Map>)
CUDASAFE_NOT_TILED __device__ detail::tiled_region<Map> tile_from(const Map&,
                                                                  const index64 (&)[Rank],
                                                                  cache = {});

template <detail::map_or_ref Map, std::size_t Rank>
  requires(!detail::tiled_map<Map>)
CUDASAFE_NOT_TILED __device__ detail::tiled_region<Map> tile_at(const Map&, const coords<Rank>&,
                                                                cache = {});

template <detail::map_or_ref Map, std::size_t Rank>
  requires(!detail::tiled_map<Map>)
CUDASAFE_NOT_TILED __device__ detail::tiled_region<Map> tile_from(const Map&, const coords<Rank>&,
                                                                  cache = {});

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
