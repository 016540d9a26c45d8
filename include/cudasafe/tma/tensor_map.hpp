// Typed tensor maps, which wrap CUtensorMap.
#pragma once

#include <cudasafe/layout/as_mdspan.hpp>
#include <cudasafe/layout/device_mdarray.hpp>
#include <cudasafe/tma/detail/box_plan.hpp>
#include <cudasafe/tma/detail/encode.hpp>
#include <cudasafe/tma/detail/map_contents.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// A typed `CUtensorMap`, which describes a tensor of `Rank` axes to TMA for copying tiles of type
/// `Tile`. Like a view, it does not own the tensor, but a launch keeps the tensor alive until the
/// kernel ends. A kernel must take it as a `const __grid_constant__` parameter.
///
/// ```cpp
/// using box = tma::tile<word, cs::extents<2, 4, 4>>;
/// using tiled_map = tma::tensor_map<tma::tiled, box>;
/// // ...
/// cs::launch(stream, {cs::blocks{4, 4, 4}, cs::threads{4, 4, 2}}, load_boxes,
///            tiled_map(tensor), boxes);
/// ```
template <load_mode Mode, tile_type Tile, std::size_t Rank = Tile::rank(), map_option... Options>
class tensor_map {
  using plan = detail::box_plan<Mode, Tile, Rank, Options...>;
  static constexpr bool is_im2col = plan::is_im2col;
  static constexpr std::size_t spatial = Rank > 2 ? Rank - 2 : 1;
  static constexpr std::size_t encodings =
      detail::map_encodings<typename Tile::value_type, plan::writable>;

 public:
  /// The load mode, `tiled` or `im2col`.
  using mode = Mode;
  /// The type of the tiles that the map copies.
  using tile_type = Tile;
  /// The element type.
  using value_type = Tile::value_type;

  template <bool HasTensor = false>
  CUDASAFE_HOST_DEVICE tensor_map() {
    static_assert(HasTensor,
                  "cudasafe: a tensor map needs a tensor; build it from an array or a view");
  }

  /// Encodes a tiled map of an array or view.
  ///
  /// @pre The tensor has the tile's element type and the map's rank, or the call does not compile.
  /// @throws usage_error if TMA cannot address the tensor: its address and outer strides must be
  ///   multiples of 16 bytes, its last axis contiguous, its extents at most 2^31, and its strides
  ///   below 2^40 bytes.
  /// @throws usage_error if the map is writable and its rows overlap, or are not a multiple of 16
  ///   bytes. A `pitched` array may have any row size, if it is passed itself and not as a view.
  /// @throws usage_error if the tensor has been destroyed, or the GPU is older than sm_90.
  /// @throws cuda_error if the driver fails to encode the map.
  template <class Tensor>
    requires(!is_im2col && mdspan_view<detail::view_type<Tensor>>)
  explicit tensor_map(Tensor&& tensor, l2_promotion promotion = l2_promotion::bytes128,
                      source_line where = {}) {
    const detail::tensor_info info = inspect_tensor<Tensor>(tensor, where);
    detail::map_description map = detail::describe_tensor(info, plan::writable, where);
    add_boxes(map, std::make_index_sequence<Rank>{});
    finish(map, promotion, where);
  }

  /// Encodes an im2col map of an (N, spatial axes..., C) array or view, for the convolution that
  /// `geometry` describes.
  ///
  /// @throws usage_error in the same cases as a tiled map, or if the filter, padding, stride or
  ///   dilation is out of the hardware's range.
  /// @throws cuda_error if the driver fails to encode the map.
  ///
  /// ```cpp
  /// const im2col_map windows(tensor, {.filter = {3}, .padding = {1}});
  /// ```
  template <class Tensor>
    requires(is_im2col && mdspan_view<detail::view_type<Tensor>>)
  tensor_map(Tensor&& tensor, const window<spatial>& geometry,
             l2_promotion promotion = l2_promotion::bytes128, source_line where = {}) {
    const detail::tensor_info info = inspect_tensor<Tensor>(tensor, where);
    detail::map_description map = detail::describe_tensor(info, false, where);
    add_window(map, info, geometry, where);
    finish(map, promotion, where);
  }

  template <class Tensor, std::size_t Spatial>
    requires(!is_im2col)
  CUDASAFE_REFUSE("a window belongs to an im2col map, and this map is tiled")
  tensor_map(Tensor&&, const window<Spatial>&, l2_promotion = {});

  template <class Tensor>
    requires(is_im2col && mdspan_view<detail::view_type<Tensor>>)
  CUDASAFE_REFUSE("an im2col map needs a window: the filter, padding, stride and dilation")
  explicit tensor_map(Tensor&&, l2_promotion = {});

  /// Returns the number of axes of the tensor.
  [[nodiscard]] CUDASAFE_HOST_DEVICE static constexpr std::size_t rank() noexcept { return Rank; }

  /// Returns the tensor's extents.
  [[nodiscard]] CUDASAFE_HOST_DEVICE coords<Rank> shape() const noexcept { return inside_.shape; }

  /// Returns the number of tiles that cover each axis. For an axis that the tile does not span,
  /// that is the axis's extent.
  [[nodiscard]] CUDASAFE_HOST_DEVICE coords<Rank> tile_counts() const noexcept
    requires(!is_im2col)
  {
    return count_tiles(std::make_index_sequence<Rank>{});
  }

  /// Returns the shape of the convolution's output pixels, as (N, spatial axes...).
  [[nodiscard]] CUDASAFE_HOST_DEVICE coords<spatial + 1> output_shape() const noexcept
    requires is_im2col
  {
    return inside_.geometry.output_shape;
  }

  /// Returns the total number of output pixels in all images.
  [[nodiscard]] CUDASAFE_HOST_DEVICE index64 output_pixels() const noexcept
    requires is_im2col
  {
    return detail::volume(output_shape());
  }

 private:
  friend struct detail::access;

  template <class Tensor>
  detail::tensor_info inspect_tensor(Tensor& tensor, source_line where) {
    using view = detail::view_type<Tensor>;
    static_assert(detail::require_not_temporary_owner<Tensor>());
    static_assert(std::is_same_v<typename view::value_type, value_type>,
                  "cudasafe: the tensor's element type is not the tile's");
    static_assert(
        view::rank() == Rank,
        "cudasafe: the tensor's rank is not the map's; give tensor_map the rank after the tile");
    static_assert(!plan::writable || !std::is_const_v<typename view::element_type>,
                  "cudasafe: a writable map needs a tensor that is not const");
    const view elements = detail::view_of(tensor, where);
    detail::tensor_info info{
        .address = detail::access::inside(elements).data,
        .rank = Rank,
        .element_bytes = sizeof(value_type),
        .owns_row_padding = detail::is_pitched_array<std::remove_cvref_t<Tensor>>};
    for (std::size_t axis = 0; axis < Rank; ++axis) {
      info.extent[axis] = inside_.shape[axis] = elements.extent(axis);
      info.stride[axis] = inside_.strides[axis] = elements.stride(axis);
    }
    inside_.data = detail::access::inside(elements).data;
    inside_.key = detail::access::inside(elements).key;
    inside_.outside = info.empty() ? 1 << 30 : 0;
    return info;
  }

  template <std::size_t... Axis>
  static void add_boxes(detail::map_description& map,
                        std::index_sequence<Axis...> /*axes*/) noexcept {
    ((map.box[Rank - 1 - Axis] = plan::cover(Axis).box,
      map.step[Rank - 1 - Axis] = plan::cover(Axis).step),
     ...);
  }

  void add_window(detail::map_description& map, const detail::tensor_info& info,
                  const window<spatial>& geometry, source_line where) {
    map.im2col = true;
    map.channels = plan::layout::panel_columns;
    map.pixels = plan::slice_height;
    inside_.geometry.output_shape[0] = info.extent[0];
    for (std::size_t i = 0; i < spatial; ++i) {
      const detail::window_axis along{geometry.filter[i], geometry.padding[i],
                                      geometry.extra_padding[i], geometry.stride[i],
                                      geometry.dilation[i]};
      const std::int64_t output = detail::describe_window(map, info, i + 1, along, where);
      inside_.geometry.output_shape[i + 1] = output;
      auto& stored = inside_.geometry.along[i];
      stored.filter = narrow<std::int32_t>(along.filter);
      if (info.empty()) continue;
      stored = {detail::divisor<std::uint64_t>(static_cast<std::uint64_t>(output)),
                narrow<std::int32_t>(along.stride), narrow<std::int32_t>(along.before),
                along.filter > 1 ? narrow<std::int32_t>(along.dilation) : 0, stored.filter};
    }
    detail::checked_volume(inside_.geometry.output_shape, where);
  }

  void finish(detail::map_description& map, l2_promotion promotion, source_line where) {
    map.data_type = detail::map_data_type<value_type>;
    map.swizzle = detail::map_swizzle(Tile::swizzle_mode);
    map.promotion = static_cast<unsigned>(promotion);
    map.nan_fill = plan::options.nan_fill ? 1 : 0;
    inside_.encoded[0] = detail::encode(map, inside_.key, where);
    if constexpr (encodings == 2) {
      map.data_type = detail::map_data_type<std::uint64_t>;
      inside_.encoded[1] = detail::encode(map, inside_.key, where);
    }
  }

  template <std::size_t... Axis>
  [[nodiscard]] CUDASAFE_HOST_DEVICE coords<Rank> count_tiles(
      std::index_sequence<Axis...> /*axes*/) const noexcept {
    return {ceil_div(inside_.shape[Axis], plan::template tile_span<Axis>)...};
  }

  struct {
    detail::encoded_map encoded[encodings];
    detail::token key;
    coords<Rank> shape;
    // For an empty tensor, a bit that is ORed into a coordinate to put every box out of bounds.
    std::int32_t outside;
    std::conditional_t<is_im2col, detail::im2col_geometry<spatial>, detail::no_geometry> geometry;
    // These tell the host which bytes a kernel reaches, and threads where to store limited rows.
    std::conditional_t<plan::writable, value_type, const value_type>* data;
    coords<Rank> strides;
  } inside_;
};

/// A tiled map that allows stores and reductions as well as loads.
template <tile_type Tile, std::size_t Rank = Tile::rank(), map_option... Options>
using store_map = tensor_map<tiled, Tile, Rank, writable, Options...>;

}  // namespace cudasafe::inline CUDASAFE_ABI::tma

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class Map>
struct plan_for;
template <tma::load_mode Mode, tma::tile_type Tile, std::size_t Rank, tma::map_option... Options>
struct plan_for<tma::tensor_map<Mode, Tile, Rank, Options...>> {
  using type = box_plan<Mode, Tile, Rank, Options...>;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Satisfied by any `tensor_map` type.
template <class T>
concept map_type = requires { typename detail::plan_for<T>::type; };

}  // namespace cudasafe::inline CUDASAFE_ABI::tma

namespace cudasafe::inline CUDASAFE_ABI {

template <tma::map_type Map>
struct argument_traits<Map> : detail::tracked_view {
  template <class Visit>
  static void views(const Map& value, Visit& visit) {
    const auto& inside = detail::access::inside(value);
    using plan = detail::plan_for<Map>::type;
    visit.note_multicast(plan::multicast, plan::cluster_axis);
    visit.refs.add(inside.key,
                   detail::repeated(visit.access_to(inside.data, 1), inside.shape, inside.strides));
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI
