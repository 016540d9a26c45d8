// Splits a map's tile into boxes, each of which one TMA instruction copies.
#pragma once

#include <cudasafe/tma/map_options.hpp>
#include <cudasafe/tma/tile.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <tma::map_option... Options>
consteval map_options gather_options(std::size_t tile_rank, std::size_t rank) {
  map_options options;
  (options.set(Options{}), ...);
  for (std::size_t i = 0; options.axis_count == 0 && i < tile_rank; ++i)
    options.axis[i] = rank - tile_rank + i;
  return options;
}

consteval bool axes_in_order(const map_options& options, std::size_t tile_rank, std::size_t rank) {
  for (std::size_t i = 1; i < tile_rank; ++i) {
    if (options.axis[i - 1] >= options.axis[i]) return false;
  }
  return (options.axis_count == 0 || options.axis_count == tile_rank) &&
         options.axis[tile_rank - 1] == rank - 1;
}

consteval bool steps_in_range(const map_options& options, std::size_t tile_rank) {
  for (const std::size_t step : options.step) {
    if (step < 1 || step > 8) return false;
  }
  return (options.step_count == 0 || options.step_count == tile_rank) &&
         options.step[tile_rank - 1] == 1;
}

template <tma::static_extents Extents>
consteval bool middle_axes_fit(const map_options& options) {
  for (std::size_t i = 1; i + 1 < Extents::rank(); ++i) {
    if (Extents::static_extent(i) * options.step[i] > max_box_extent) return false;
  }
  return true;
}

// The tile's last axis is split into panels, and its first axis into slices. Each box is one panel
// wide and one slice high.
template <tma::load_mode Mode, tma::tile_type Tile, std::size_t Rank, tma::map_option... Options>
struct box_plan {
  using layout = layout_of<Tile>;
  static constexpr bool is_im2col = std::is_same_v<Mode, tma::im2col>;
  static constexpr std::size_t rank = Rank;
  static constexpr std::size_t tile_rank = Tile::rank();
  static constexpr map_options options = gather_options<Options...>(tile_rank, Rank);
  static constexpr bool writable = options.writable;
  static constexpr std::uint32_t multicast = options.multicast;
  static constexpr std::size_t cluster_axis = options.cluster_axis;

  static_assert(is_im2col || (Rank >= tile_rank && Rank <= max_map_rank),
                "cudasafe: a tiled map's rank is from its tile's rank to 5");
  static_assert(!is_im2col || (Rank >= 3 && Rank <= max_map_rank && tile_rank == 2),
                "cudasafe: an im2col map has rank 3 to 5, as (N, spatial axes..., C), and a tile "
                "of (pixels, channels)");
  static_assert(!is_im2col || (options.axis_count == 0 && options.step_count == 0 && !writable),
                "cudasafe: axes, steps and writable are options of tiled maps; an im2col map takes "
                "its stride from its window");
  static_assert(Rank < tile_rank || axes_in_order(options, tile_rank, Rank),
                "cudasafe: axes<...> names one tensor axis for each tile axis, in order, and ends "
                "with the last; permute the view if another is contiguous");
  static_assert(
      steps_in_range(options, tile_rank),
      "cudasafe: steps<...> gives each tile axis a step from 1 to 8, and the last a step of 1");
  static_assert(!options.nan_fill ||
                    one_of<typename Tile::value_type, float, double, __half, __nv_bfloat16>,
                "cudasafe: NaN fill needs floating-point elements of 16 bits or more");
  static_assert(middle_axes_fit<typename Tile::extents_type>(options),
                "cudasafe: only a tile's first and last axes can be cut into boxes, so the others "
                "span at most 256 elements");
  static_assert(multicast >= 1 && multicast <= 16 && cluster_axis < 3 &&
                    (multicast == 1 || (tile_rank > 1 && !writable)),
                "cudasafe: a multicast loads a tile of two or more axes into 1 to 16 blocks, and "
                "cannot store");

  static constexpr std::uint32_t height = tile_rank == 1 ? 1 : Tile::extent(0);
  static constexpr std::uint32_t bytes_per_height = layout::rows / height * layout::panel_row_bytes;
  static constexpr std::uint32_t max_height =
      max_box_extent / (options.step[0] + (options.step[0] == 0));
  static constexpr std::uint32_t found_height =
      multicast <= 1 && height <= max_height ? height
      : height % multicast != 0
          ? 0
          : largest_part(height / multicast, max_height, bytes_per_height, box_alignment);
  static_assert(found_height != 0,
                "cudasafe: the tile's first axis cannot be cut into equal boxes of at most 256 "
                "rows and whole 128-byte lines; choose a rounder extent");
  static constexpr std::uint32_t slice_height = found_height != 0 ? found_height : height;
  static constexpr std::uint32_t slices = height / slice_height;
  static constexpr std::uint32_t slice_bytes = slice_height * bytes_per_height;

  // The tile's span, the box's extent and the element stride along one axis of the tensor.
  struct axis_cover {
    std::uint32_t tile = 1;  // The distance in elements from one tile to the next.
    std::uint32_t box = 1;
    std::uint32_t step = 1;
  };

  static consteval axis_cover cover(std::size_t axis) {
    for (std::size_t i = 0; i < tile_rank; ++i) {
      if (options.axis[i] != axis) continue;
      const auto step = static_cast<std::uint32_t>(options.step[i]);
      const auto size = static_cast<std::uint32_t>(Tile::extent(i));
      return {size * step,
              (i + 1 == tile_rank ? layout::panel_columns
               : i == 0           ? slice_height
                                  : size) *
                  step,
              step};
    }
    return {};
  }

  template <std::size_t Axis>
  static constexpr std::uint32_t tile_span = cover(Axis).tile;
  static constexpr std::size_t sliced_axis = options.axis[0];
  static constexpr std::uint32_t slice_span = slice_height * options.step[0];
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
