// A region that gathers several regions into one tile, such as the pages of a cache.
#pragma once

#include <cudasafe/tma/detail/transfer.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <std::size_t Count, tma::region Part>
class stacked_region : public region_base {
 public:
  static constexpr bool is_multicast = Part::is_multicast;

  template <class Make, std::size_t... Position>
  __device__ __forceinline__ stacked_region(Make& make, std::index_sequence<Position...> /*parts*/)
      : parts_{make(static_cast<int>(Position))...} {}

  template <tma::tile_type Tile>
  __host__ __device__ static consteval bool require_tile() {
    using layout = layout_of<Tile>;
    constexpr bool divides = Tile::rank() == 2 && layout::rows == Count * part_layout::rows;
    static_assert(divides,
                  "cudasafe: the stacked regions must have as many rows in all as the "
                  "two-dimensional tile");
    if constexpr (divides) {
      using part = tma::tile_view<Tile, extents<part_layout::rows, layout::columns>>;
      return require_transferable<part>() && Part::template require_tile<tile_like<part>>();
    }
    return true;
  }

 private:
  friend transfers;
  using part_layout = layout_of<typename Part::tile_type>;

  [[nodiscard]] __device__ static std::uint32_t bytes() {
    return Count * part_layout::payload_bytes;
  }

  template <class Transfer>
  __device__ __forceinline__ void each_part(tile_place tile, Transfer transfer) const {
#pragma unroll
    for (std::uint32_t i = 0; i < Count; ++i) {
      transfer(parts_[i],
               tile_place{tile.address + part_layout::unswizzled_offset(i * part_layout::rows, 0),
                          tile.panel_bytes});
    }
  }

  __device__ __forceinline__ void load(tile_place tile, std::uint32_t barrier) const {
    each_part(tile,
              [&](const Part& part, tile_place rows) { transfers::load(part, rows, barrier); });
  }
  __device__ __forceinline__ void prefetch() const {
    each_part({}, [](const Part& part, tile_place /*rows*/) { transfers::prefetch(part); });
  }
  __device__ __forceinline__ void store(tile_place tile) const {
    each_part(tile, [](const Part& part, tile_place rows) { transfers::store(part, rows); });
  }
  template <class Operation>
  __device__ __forceinline__ void reduce(tile_place tile, Operation operation) const {
    each_part(tile,
              [&](const Part& part, tile_place rows) { transfers::reduce(part, rows, operation); });
  }

  Part parts_[Count];
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Returns `Count` regions of a map as one, for a tile that is `Count` times as tall as the map's.
/// `make(i)` returns the region for the `i`th part from the top. The map's tile must have a
/// multiple of 8 rows if it is swizzled, or else of 128 bytes.
///
/// ```cpp
/// producer.load(tma::stacked<4>([&](int i) { return tma::tile_at(pages, {order[i], 0}); }));
/// ```
template <std::size_t Count, class Make>
  requires(Count > 0 && std::is_class_v<Make>)
[[nodiscard]] __device__ __forceinline__ auto stacked(Make make) {
  return detail::stacked_region<Count, decltype(make(0))>(make, std::make_index_sequence<Count>{});
}

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
