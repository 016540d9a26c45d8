// Computes the coordinates and im2col offsets of a tile's boxes for an im2col map.
#pragma once

#include <cudasafe/tma/detail/map_region.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
concept im2col_map = map_or_ref<T> && std::is_same_v<typename map_of<T>::mode, tma::im2col>;

// The start coordinates are computed from an output pixel, so they always lie inside the map's
// bounding box, as the instruction requires.
template <tma::map_type Map>
struct im2col_origin {
  static constexpr std::size_t spatial = Map::rank() - 2;

  const im2col_geometry<spatial>* geometry;
  index64 pixel;
  coords<spatial> tap;
  std::int32_t channel;

  __device__ void set_coordinates(ptx::box_operands& box, std::uint32_t slice) const {
    auto rest = static_cast<std::uint64_t>(pixel + slice * plan_of<Map>::slice_height);
    box.at[0] = channel;
#pragma unroll
    for (std::size_t fast = 0; fast < spatial; ++fast) {
      const auto& axis = geometry->along[spatial - 1 - fast];
      const index64 own_tap = tap[spatial - 1 - fast];
      expect(0 <= own_tap && own_tap < axis.filter, "the tap is outside the filter",
             {"tap", own_tap}, {"filter", axis.filter});
      box.at[fast + 1] =
          static_cast<std::int32_t>(axis.output.divide(rest)) * axis.stride - axis.padding;
      box.offset[fast] = static_cast<std::uint16_t>(own_tap.value() * axis.dilation);
    }
    box.at[spatial + 1] = narrow<std::int32_t>(rest, nowhere());
  }
};

template <map_or_ref Map>
using im2col_region = map_region<map_of<Map>, im2col_origin<map_of<Map>>>;

// The return type of the refused overloads. It fits any transfer, so no second error follows.
struct any_region : region_base {
  static constexpr bool is_multicast = false;
  template <class Tile>
  __host__ __device__ static consteval bool require_tile() {
    return true;
  }
  __device__ static std::uint32_t bytes() { return 0; }
  __device__ static void load(const auto& /*tile*/, std::uint32_t /*barrier*/) {}
  __device__ static void prefetch() {}
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
