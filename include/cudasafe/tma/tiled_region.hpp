// The regions of a tiled map.
#pragma once

#include <cudasafe/tma/region.hpp>

#define CUDASAFE_NOT_TILED                                                        \
  CUDASAFE_REFUSE(                                                                \
      "an im2col map was given to a tiled transfer; use pixels_from, or build a " \
      "tensor_map<tma::tiled, ...>")

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
concept tiled_map = map_or_ref<T> && std::is_same_v<typename map_of<T>::mode, tma::tiled>;

template <tma::map_type Map>
struct tiled_origin {
  using plan = plan_of<Map>;
  static constexpr std::size_t rank = Map::rank();

  std::int32_t first[rank];  // slowest axis first

  template <bool ByTile, std::size_t... Axis>
  __device__ static tiled_origin at(const coords<rank>& position,
                                    std::index_sequence<Axis...> /*axes*/) {
    return {{narrow<std::int32_t>(position[Axis] * (ByTile ? plan::template tile_span<Axis> : 1),
                                  nowhere())...}};
  }

  __device__ void aim(ptx::box_operands& box, std::uint32_t slice) const {
    for (std::size_t axis = 0; axis < rank; ++axis) box.at[rank - 1 - axis] = first[axis];
    box.at[rank - 1 - plan::sliced_axis] =
        advance_coordinate(first[plan::sliced_axis], slice * plan::slice_span);
  }
};

template <map_or_ref Map>
using tiled_region = map_region<map_of<Map>, tiled_origin<map_of<Map>>>;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// The tile numbered `position`, in the tensor's order of axes. Along an axis that is not tiled,
/// the number is a coordinate. What lies outside the tensor loads as fill, and is not stored.
template <detail::tiled_map Map>
[[nodiscard]] __device__ __forceinline__ detail::tiled_region<Map> tile_at(
    const Map& map, const coords<detail::map_of<Map>::rank()>& position,
    cache hint = cache::normal) {
  using origin = detail::tiled_origin<detail::map_of<Map>>;
  return {detail::reachable(map),
          origin::template at<true>(position, std::make_index_sequence<origin::rank>{}), hint};
}

/// The tile whose first element is at `position`, as for a halo. The last coordinate must be a
/// multiple of 16 bytes, and only a load may start below zero.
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
  return {detail::reachable(map),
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
