// Computes the coordinates of a tile's boxes for a tiled map.
#pragma once

#include <cudasafe/tma/detail/map_region.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
concept tiled_map = map_or_ref<T> && std::is_same_v<typename map_of<T>::mode, tma::tiled>;

template <tma::map_type Map>
struct tiled_origin {
  using plan = plan_of<Map>;
  static constexpr std::size_t rank = Map::rank();

  std::int32_t first[rank];  // The coordinates of the tile's first element, outermost axis first.

  template <bool ByTile, std::size_t... Axis>
  __device__ static tiled_origin at(const coords<rank>& position,
                                    std::index_sequence<Axis...> /*axes*/) {
    return {{narrow<std::int32_t>(position[Axis] * (ByTile ? plan::template tile_span<Axis> : 1),
                                  nowhere())...}};
  }

  __device__ void set_coordinates(ptx::box_operands& box, std::uint32_t slice) const {
    for (std::size_t axis = 0; axis < rank; ++axis) box.at[rank - 1 - axis] = first[axis];
    box.at[rank - 1 - plan::sliced_axis] =
        advance_coordinate(first[plan::sliced_axis], slice * plan::slice_span);
  }
};

template <map_or_ref Map>
using tiled_region = map_region<map_of<Map>, tiled_origin<map_of<Map>>>;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
