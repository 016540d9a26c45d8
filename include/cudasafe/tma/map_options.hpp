// The modes and options of a tensor map.
#pragma once

#include <cstdint>
#include <cudasafe/layout/coords.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// The tiled load mode, which copies a rectangular box of the tensor.
struct tiled {};

/// The im2col load mode, for convolutions. For a range of output pixels, it gathers the input
/// pixels that one filter tap reads. The tensor is (N, spatial axes..., C), and the tile is
/// (pixels, channels).
struct im2col {};

/// Satisfied by `tiled` and `im2col`.
template <class T>
concept load_mode = detail::one_of<T, tiled, im2col>;

/// An option of tiled maps that names the tensor axis for each tile axis. The axes must be in
/// increasing order, and end with the tensor's last. By default, they are the tensor's last axes.
template <std::size_t... Axis>
struct axes {};

/// An option of tiled maps that copies only every `Step`th element along each tile axis. The driver
/// calls these `elementStrides`. Each is from 1 to 8, and the last must be 1.
template <std::size_t... Step>
struct steps {};

/// An option of tiled maps that allows stores and reductions. `store_map` adds it.
struct writable {};

/// An option that fills out-of-bounds elements with NaN instead of zero. It needs floating-point
/// elements of 16 bits or more.
struct nan_fill {};

/// An option for loads in which the `Blocks` blocks along one cluster axis (0 for x) need the same
/// tile. Each block loads one slice of the tile, and multicasts it to all of them. It needs a
/// pipeline that was constructed with `whole_cluster`.
template <std::size_t Blocks, std::size_t ClusterAxis = 0>
struct multicast {};

/// The granularity at which L2 fetches from DRAM for a TMA request.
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

// A map's option types, collected into one value.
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

/// Satisfied by `axes`, `steps`, `writable`, `nan_fill` and `multicast`.
template <class T>
concept map_option = requires(detail::map_options options) { options.set(T{}); };

/// The geometry of a convolution with `Spatial` spatial axes, listed in the tensor's order.
template <std::size_t Spatial>
struct window {
  /// The number of filter taps along each axis.
  coords<Spatial> filter = detail::all_ones<Spatial>();
  /// The padding before and after the input.
  coords<Spatial> padding = {};
  /// The distance in the input between adjacent output pixels, from 1 to 8.
  coords<Spatial> stride = detail::all_ones<Spatial>();
  /// The distance in the input between adjacent taps.
  coords<Spatial> dilation = detail::all_ones<Spatial>();
  /// Additional padding after the input only.
  coords<Spatial> extra_padding = {};
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
