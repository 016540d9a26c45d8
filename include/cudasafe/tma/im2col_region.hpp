// The regions of an im2col map.
#pragma once

#include <cudasafe/tma/region.hpp>

#define CUDASAFE_NOT_IM2COL                                                                       \
  CUDASAFE_REFUSE(                                                                                \
      "a tiled map was given to an im2col load; use tile_at, or build a tensor_map<tma::im2col, " \
      "...>")

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
concept im2col_map = map_or_ref<T> && std::is_same_v<typename map_of<T>::mode, tma::im2col>;

// A start that comes from an output pixel always lies inside the map's corners.
template <tma::map_type Map>
struct im2col_origin {
  static constexpr std::size_t spatial = Map::rank() - 2;

  const im2col_geometry<spatial>* geometry;
  index64 pixel;
  coords<spatial> tap;
  std::int32_t channel;

  __device__ void aim(ptx::box_operands& box, std::uint32_t slice) const {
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

// What a refused call returns, so that its error stays the only one.
struct any_region : region_base {
  static constexpr bool is_multicast = false;
  template <class Tile>
  __host__ __device__ static consteval bool require_tile() {
    return true;
  }
  __device__ static std::uint32_t bytes() { return 0; }
  __device__ static void load(std::uint32_t /*tile*/, std::uint32_t /*barrier*/) {}
  __device__ static void prefetch() {}
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// For the output pixels from `first_pixel` on, the input pixels under filter tap `tap`, and of
/// their channels the block numbered `channel_tile`. Pixels are numbered row by row through all
/// images. Padding, and what lies past the last image or channel, loads as fill.
template <detail::im2col_map Map>
[[nodiscard]] __device__ __forceinline__ detail::im2col_region<Map> pixels_from(
    const Map& map, index64 first_pixel, const coords<detail::map_of<Map>::rank() - 2>& tap,
    index64 channel_tile, cache hint = cache::normal) {
  detail::expect(first_pixel >= 0 && channel_tile >= 0, "a pixel or channel number is negative",
                 {"pixel", first_pixel}, {"channel tile", channel_tile});
  const detail::map_of<Map>& source = detail::reachable(map);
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
