// Tiles in shared memory, and views of them.
#pragma once

#include <cudasafe/launch/shared_span.hpp>
#include <cudasafe/memory/device_span.hpp>
#include <cudasafe/tma/tile_layout.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

template <tile_element T, static_extents Extents, swizzle Swizzle = swizzle::none>
class tile;

}  // namespace cudasafe::inline CUDASAFE_ABI::tma

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
inline constexpr bool is_tile = false;
template <tma::tile_element T, tma::static_extents Extents, tma::swizzle Swizzle>
inline constexpr bool is_tile<tma::tile<T, Extents, Swizzle>> = true;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// A `tile`, const or not.
template <class T>
concept tile_type = detail::is_tile<std::remove_const_t<T>>;

}  // namespace cudasafe::inline CUDASAFE_ABI::tma

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <tma::tile_type Tile>
using layout_of =
    tile_layout<typename Tile::value_type, typename Tile::extents_type, Tile::swizzle_mode>;

// Lets a multiply tell the pipeline stage that it reads from, in checked builds. Each stage has
// four bits of `counts`.
struct stage_pin {
  std::uint64_t* counts = nullptr;
  std::uint64_t unit = 0;
};

struct tile_place {
  std::uint32_t address = 0;  // of the whole tile
  std::uint32_t row = 0;
  std::uint32_t column = 0;
  stage_pin pin;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

#ifdef __CUDACC__
/// A tile, or a part of a two-dimensional one. It addresses elements through the tile's swizzle.
template <tile_type Tile, static_extents Extents = typename Tile::extents_type>
class tile_view {
  using layout = detail::layout_of<Tile>;
  static constexpr std::size_t axes = Extents::rank();

 public:
  using tile_type = Tile;
  using value_type = Tile::value_type;
  using element_type = detail::with_const_of<Tile, value_type>;
  using extents_type = Extents;

  /// The number of elements along `axis`.
  [[nodiscard]] CUDASAFE_HOST_DEVICE static constexpr int extent(std::size_t axis) noexcept {
    return static_cast<int>(Extents::static_extent(axis));
  }

  /// The element at these coordinates, of any integer types.
  template <integer... Coordinates>
  __device__ element_type& operator()(Coordinates... position) const {
    return as<value_type>(position...);
  }

  /// A vector of up to 16 bytes, such as `float4`. The last coordinate counts vectors.
  template <element Vector, integer... Coordinates>
  [[nodiscard]] __device__ detail::with_const_of<Tile, Vector>& as(Coordinates... position) const {
    static_assert(
        sizeof...(Coordinates) == axes,
        "cudasafe: the number of coordinates is not the tile's rank; give one for each axis");
    constexpr std::uint32_t vector_bytes = sizeof(Vector);
    constexpr std::uint32_t width = vector_bytes / sizeof(value_type);
    static_assert(detail::chunk_bytes % sizeof(Vector) == 0 &&
                      sizeof(Vector) % sizeof(value_type) == 0 &&
                      Extents::static_extent(axes - 1) * sizeof(value_type) % sizeof(Vector) == 0,
                  "cudasafe: a vector must be whole elements, divide the row, and divide the 16 "
                  "bytes that a swizzle keeps together");
    const std::uint32_t address =
        locate(width, std::index_sequence_for<Coordinates...>{}, index64{position}...);
    return *static_cast<Vector*>(__cvta_shared_to_generic(address));
  }

  /// The `Rows` by `Columns` part numbered (`i`, `j`).
  template <std::size_t Rows, std::size_t Columns>
  [[nodiscard]] __device__ tile_view<Tile, extents<Rows, Columns>> sub(index64 i,
                                                                       index64 j = 0) const {
    static_assert(axes == 2 && Extents::static_extent(0) % Rows == 0 &&
                      Extents::static_extent(axes - 1) % Columns == 0,
                  "cudasafe: sub-tiles must divide a two-dimensional tile evenly");
    detail::expect_subscript(i, extent(0) / Rows);
    detail::expect_subscript(j, extent(axes - 1) / Columns);
    detail::tile_place part = inside_;
    part.row += static_cast<std::uint32_t>(i.value()) * std::uint32_t{Rows};
    part.column += static_cast<std::uint32_t>(j.value()) * std::uint32_t{Columns};
    return detail::access::make<tile_view<Tile, extents<Rows, Columns>>>(part);
  }

  /// Itself, so that generic code can take a tile or a view.
  [[nodiscard]] __device__ tile_view view() const { return *this; }

 private:
  friend struct detail::access;

  CUDASAFE_HOST_DEVICE constexpr explicit tile_view(const detail::tile_place& place) noexcept
      : inside_(place) {}

  template <std::size_t... Axis, std::same_as<index64>... Position>
  [[nodiscard]] __device__ std::uint32_t locate(std::uint32_t width,
                                                std::index_sequence<Axis...> /*axes*/,
                                                Position... position) const {
    std::uint32_t row = 0;
    std::uint32_t column = 0;
    const auto step = [&](std::size_t axis, std::uint32_t size, index64 coordinate) {
      const bool last = axis + 1 == axes;
      const std::uint32_t limit = last ? size / width : size;
      detail::expect(0 <= coordinate && coordinate < limit, "coordinate out of range",
                     {"coordinate", coordinate}, {"extent", limit});
      const auto value = static_cast<std::uint32_t>(coordinate.value());
      if (last) {
        column = value * width;
      } else {
        row = row * size + value;
      }
    };
    (step(Axis, std::integral_constant<std::uint32_t, Extents::static_extent(Axis)>::value,
          position),
     ...);
    return inside_.address + layout::offset(inside_.row + row, inside_.column + column);
  }

  detail::tile_place inside_;
};
#endif

/// A block of elements in shared memory. Its type fixes a tensor map's box, its own size and
/// alignment, its addressing and the bytes that a barrier waits for. Declare it `__shared__`, or
/// put it in a struct that a `shared_ref` names.
template <tile_element T, static_extents Extents, swizzle Swizzle>
class tile {
  using layout = detail::tile_layout<T, Extents, Swizzle>;

 public:
  using value_type = T;
  using extents_type = Extents;
  /// The swizzle.
  static constexpr swizzle swizzle_mode = Swizzle;

  tile() = default;
  tile(const tile&) = delete;
  tile& operator=(const tile&) = delete;

  /// The number of axes.
  [[nodiscard]] CUDASAFE_HOST_DEVICE static constexpr std::size_t rank() noexcept {
    return Extents::rank();
  }
  /// The number of elements along `axis`.
  [[nodiscard]] CUDASAFE_HOST_DEVICE static constexpr int extent(std::size_t axis) noexcept {
    return static_cast<int>(Extents::static_extent(axis));
  }

#ifdef __CUDACC__
  /// A view of the whole tile.
  [[nodiscard]] __device__ tile_view<tile> view() {
    return detail::access::make<tile_view<tile>>(place());
  }
  /// A read-only view of the whole tile.
  [[nodiscard]] __device__ tile_view<const tile> view() const {
    return detail::access::make<tile_view<const tile>>(place());
  }

  /// The element at these coordinates.
  template <integer... Coordinates>
  __device__ T& operator()(Coordinates... position) {
    return view()(position...);
  }
  /// The element at these coordinates, read-only.
  template <integer... Coordinates>
  __device__ const T& operator()(Coordinates... position) const {
    return view()(position...);
  }
#endif

 private:
#ifdef __CUDACC__
  [[nodiscard]] __device__ detail::tile_place place() const {
    const std::uint32_t address = detail::shared_address(this);
    detail::expect(detail::ptx::is_shared(this) && address % layout::alignment == 0,
                   "a tile must lie in shared memory, aligned",
                   {"in shared memory", detail::ptx::is_shared(this)},
                   {"bytes past alignment", address % layout::alignment});
    return {address, 0, 0, {}};
  }
#endif

  alignas(layout::alignment) unsigned char bytes_[layout::footprint];
};

/// A two-dimensional tile with the widest swizzle that suits its rows.
template <tile_element T, std::size_t Rows, std::size_t Columns>
using swizzled_tile = tile<T, extents<Rows, Columns>, widest_swizzle<T>(Columns)>;

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
