#pragma once

#include <cudasafe/layout/as_mdspan.hpp>
#include <cudasafe/layout/detail/divisor.hpp>
#include <cudasafe/layout/device_mdarray.hpp>
#include <cudasafe/tma/detail/box_plan.hpp>
#include <cudasafe/tma/detail/encode.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
inline constexpr bool is_pitched_array = false;
template <element T, extents_type Extents>
inline constexpr bool is_pitched_array<device_mdarray<T, Extents, pitched>> = Extents::rank() > 1;

// What a kernel needs to turn an output pixel and a tap into input coordinates.
template <std::size_t Spatial>
struct im2col_geometry {
  struct axis {
    divisor<std::uint64_t> output;
    std::int32_t stride = 0;
    std::int32_t padding = 0;
    std::int32_t dilation = 0;
    std::int32_t filter = 0;
  };
  axis along[Spatial];
  coords<Spatial + 1> output_shape;
};

struct no_geometry {};

// TMA's min and max take their signedness from the map, but its bitwise reductions are illegal
// instructions on a signed 64-bit map. Such a map carries a second, unsigned encoding for them.
template <tma::tile_element T, bool Writable>
inline constexpr std::size_t map_encodings =
    Writable && std::is_integral_v<T> && std::is_signed_v<T> && sizeof(T) == 8 ? 2 : 1;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Describes a tensor of `Rank` axes to TMA, for moving `Tile`s in one load mode. It is a view: a
/// launch keeps the tensor alive. A kernel takes it as a `const __grid_constant__` parameter.
template <load_mode Mode, tile_type Tile, std::size_t Rank = Tile::rank(), map_option... Options>
class tensor_map {
  using plan = detail::box_plan<Mode, Tile, Rank, Options...>;
  static constexpr bool is_im2col = plan::is_im2col;
  static constexpr std::size_t spatial = Rank > 2 ? Rank - 2 : 1;
  static constexpr std::size_t encodings =
      detail::map_encodings<typename Tile::value_type, plan::writable>;

 public:
  using mode = Mode;
  using tile_type = Tile;
  using value_type = Tile::value_type;

  template <bool HasTensor = false>
  CUDASAFE_HOST_DEVICE tensor_map() {
    static_assert(HasTensor,
                  "cudasafe: a tensor map needs a tensor; build it from an array or a view");
  }

  /// A tiled map of an array or view. Throws `usage_error` if TMA cannot address it.
  template <class Tensor>
    requires(!is_im2col && mdspan_view<detail::view_type<Tensor>>)
  explicit tensor_map(Tensor&& tensor, l2_promotion promotion = l2_promotion::bytes128,
                      source_line where = {}) {
    const detail::tensor_facts facts = examine<Tensor>(tensor, where);
    detail::map_description map = detail::describe_tensor(facts, plan::writable, where);
    add_boxes(map, std::make_index_sequence<Rank>{});
    finish(map, promotion, where);
  }

  /// An im2col map of an (N, spatial axes..., C) array or view, for a convolution of that geometry.
  template <class Tensor>
    requires(is_im2col && mdspan_view<detail::view_type<Tensor>>)
  tensor_map(Tensor&& tensor, const window<spatial>& geometry,
             l2_promotion promotion = l2_promotion::bytes128, source_line where = {}) {
    const detail::tensor_facts facts = examine<Tensor>(tensor, where);
    detail::map_description map = detail::describe_tensor(facts, false, where);
    add_window(map, facts, geometry, where);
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

  /// The number of the tensor's axes.
  [[nodiscard]] CUDASAFE_HOST_DEVICE static constexpr std::size_t rank() noexcept { return Rank; }

  /// The tensor's extents.
  [[nodiscard]] CUDASAFE_HOST_DEVICE coords<Rank> shape() const noexcept { return inside_.shape; }

  /// How many tiles cover each axis. Along an axis that is not tiled, that is its extent.
  [[nodiscard]] CUDASAFE_HOST_DEVICE coords<Rank> tile_counts() const noexcept
    requires(!is_im2col)
  {
    return count_tiles(std::make_index_sequence<Rank>{});
  }

  /// The convolution's output pixels, as (N, spatial axes...).
  [[nodiscard]] CUDASAFE_HOST_DEVICE coords<spatial + 1> output_shape() const noexcept
    requires is_im2col
  {
    return inside_.geometry.output_shape;
  }

  /// The number of output pixels in all images.
  [[nodiscard]] CUDASAFE_HOST_DEVICE index64 output_pixels() const noexcept
    requires is_im2col
  {
    return detail::volume(output_shape());
  }

 private:
  friend struct detail::access;

  template <class Tensor>
  detail::tensor_facts examine(Tensor& tensor, source_line where) {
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
    detail::tensor_facts facts{
        .address = detail::access::inside(elements).data,
        .rank = Rank,
        .element_bytes = sizeof(value_type),
        .owns_row_padding = detail::is_pitched_array<std::remove_cvref_t<Tensor>>};
    for (std::size_t axis = 0; axis < Rank; ++axis) {
      facts.extent[axis] = inside_.shape[axis] = elements.extent(axis);
      facts.stride[axis] = elements.stride(axis);
    }
    inside_.key = detail::access::inside(elements).key;
    inside_.outside = facts.empty() ? 1 << 30 : 0;
    return facts;
  }

  template <std::size_t... Axis>
  static void add_boxes(detail::map_description& map,
                        std::index_sequence<Axis...> /*axes*/) noexcept {
    ((map.box[Rank - 1 - Axis] = plan::cover(Axis).box,
      map.step[Rank - 1 - Axis] = plan::cover(Axis).step),
     ...);
  }

  void add_window(detail::map_description& map, const detail::tensor_facts& facts,
                  const window<spatial>& geometry, source_line where) {
    map.im2col = true;
    map.channels = plan::layout::panel_columns;
    map.pixels = plan::slice_height;
    inside_.geometry.output_shape[0] = facts.extent[0];
    for (std::size_t i = 0; i < spatial; ++i) {
      const detail::window_axis along{geometry.filter[i], geometry.padding[i],
                                      geometry.extra_padding[i], geometry.stride[i],
                                      geometry.dilation[i]};
      const std::int64_t output = detail::describe_window(map, facts, i + 1, along, where);
      inside_.geometry.output_shape[i + 1] = output;
      auto& stored = inside_.geometry.along[i];
      stored.filter = narrow<std::int32_t>(along.filter);
      if (facts.empty()) continue;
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
    std::int32_t outside;  // for an empty tensor, a bit that moves every coordinate out of it
    std::conditional_t<is_im2col, detail::im2col_geometry<spatial>, detail::no_geometry> geometry;
  } inside_;
};

/// A tiled map that can be stored through, as well as loaded from.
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

/// Any `tensor_map`.
template <class T>
concept map_type = requires { typename detail::plan_for<T>::type; };

}  // namespace cudasafe::inline CUDASAFE_ABI::tma

template <cudasafe::tma::map_type Map>
struct cudasafe::argument_traits<Map> : cudasafe::detail::tracked_view {};
