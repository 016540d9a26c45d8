// The modes and options of a tensor map.
#pragma once

#include <cstdint>
#include <cudasafe/layout/coords.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Load mode: a box of the tensor.
struct tiled {};

/// Load mode: for one filter tap, the input pixel under each of a run of output pixels. The tensor
/// is (N, spatial axes..., C), and the tile is (pixels, channels).
struct im2col {};

/// `tiled` or `im2col`.
template <class T>
concept load_mode = detail::one_of<T, tiled, im2col>;

/// Tiled option: which of the tensor's axes the tile's axes lie along. By default, the last ones.
template <std::size_t... Axis>
struct axes {};

/// Tiled option: along each tile axis, takes every `Step`th element. From 1 to 8, and the last
/// is 1.
template <std::size_t... Step>
struct steps {};

/// Tiled option: the map can be stored through.
struct writable {};

/// Option: elements outside the tensor load as NaN, not zero.
struct nan_fill {};

/// Option: the `Blocks` blocks along one axis of the cluster (0 for x) load the same tile. Each
/// fetches a slice, and all receive the whole.
template <std::size_t Blocks, std::size_t ClusterAxis = 0>
struct multicast {};

/// How much L2 fetches from DRAM around each request.
enum class l2_promotion : std::uint8_t { none, bytes64, bytes128, bytes256 };

}  // namespace cudasafe::inline CUDASAFE_ABI::tma

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <std::size_t Rank>
constexpr coords<Rank> all_ones() noexcept {
  coords<Rank> ones;
  for (std::size_t axis = 0; axis != Rank; ++axis) ones[axis] = 1;
  return ones;
}

inline constexpr std::size_t max_map_rank = 5;

// A map's options as one value.
struct map_options {
  std::size_t axis[max_map_rank] = {};
  std::size_t axis_count = 0;
  std::size_t step[max_map_rank] = {1, 1, 1, 1, 1};
  std::size_t step_count = 0;
  bool writable = false;
  bool nan_fill = false;
  std::uint32_t multicast = 1;
  std::size_t cluster_axis = 0;

  template <std::size_t... Axis>
  constexpr void set(tma::axes<Axis...> /*option*/) noexcept {
    ((axis[axis_count++ % max_map_rank] = Axis), ...);
  }
  template <std::size_t... Step>
  constexpr void set(tma::steps<Step...> /*option*/) noexcept {
    ((step[step_count++ % max_map_rank] = Step), ...);
  }
  constexpr void set(tma::writable /*option*/) noexcept { writable = true; }
  constexpr void set(tma::nan_fill /*option*/) noexcept { nan_fill = true; }
  template <std::size_t Blocks, std::size_t ClusterAxis>
  constexpr void set(tma::multicast<Blocks, ClusterAxis> /*option*/) noexcept {
    multicast = Blocks;
    cluster_axis = ClusterAxis;
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// One of the options above.
template <class T>
concept map_option = requires(detail::map_options options) { options.set(T{}); };

/// A convolution's geometry along `Spatial` axes, in the tensor's order.
template <std::size_t Spatial>
struct window {
  coords<Spatial> filter = detail::all_ones<Spatial>();    ///< The number of taps.
  coords<Spatial> padding = {};                            ///< Zeros on both sides.
  coords<Spatial> stride = detail::all_ones<Spatial>();    ///< Between output pixels, 1 to 8.
  coords<Spatial> dilation = detail::all_ones<Spatial>();  ///< Between taps.
  coords<Spatial> extra_padding = {};                      ///< More zeros, on the far side only.
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
