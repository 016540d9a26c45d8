// Tiles in shared memory, and views of them.
#pragma once

#include <cudasafe/launch/shared_span.hpp>
#include <cudasafe/memory/device_span.hpp>
#include <cudasafe/tma/detail/tile_offsets.hpp>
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

/// Satisfied by any `tile` type, const or not.
template <class T>
concept tile_type = detail::is_tile<std::remove_const_t<T>>;

}  // namespace cudasafe::inline CUDASAFE_ABI::tma

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <tma::tile_type Tile>
using layout_of =
    tile_layout<typename Tile::value_type, typename Tile::extents_type, Tile::swizzle_mode>;

// Lets a multiply count itself as a reader of a pipeline stage, in checked builds. Each stage has
// four bits of `counts`, and `unit` is the lowest of them. Outside a pipeline, `counts` is null.
struct reader_count {
  std::uint64_t* counts = nullptr;
  std::uint64_t unit = 0;
};

// Which of a pipeline's tiles a warp may use. Only checked builds keep it. A bit of `held` stands
// for each of the newest leases, and the lowest for the latest, so a view's check folds away where
// the compiler can count the leases since.
struct lease_book {
  std::uint32_t granted = 0;
  std::uint32_t held = 0;

  // Returns the number of a new lease.
  CUDASAFE_HOST_DEVICE std::uint32_t grant() {
    if constexpr (!CUDASAFE_CHECKED) return 0;
    held = held << 1 | 1;
    return ++granted;
  }
  CUDASAFE_HOST_DEVICE void end(std::uint32_t number) {
    if constexpr (CUDASAFE_CHECKED) held &= ~bit_of(number);
  }
  [[nodiscard]] CUDASAFE_HOST_DEVICE std::uint32_t bit_of(std::uint32_t number) const {
    return granted - number < 32 ? 1U << (granted - number) : 0;
  }
};

// Lets a view of a pipeline's tile tell whether the tile is still its to use. Outside a pipeline,
// `book` is null.
struct tile_lease {
  const lease_book* book = nullptr;
  std::uint32_t number = 0;

  CUDASAFE_HOST_DEVICE void expect_held(check_site site = nowhere()) const {
    expect(book == nullptr || (book->held & book->bit_of(number)) != 0,
           "a view of a tile was used after its stage was released", {}, {}, site);
  }
};

struct tile_position {
  std::uint32_t address = 0;  // The shared-memory address of the whole tile.
  std::uint32_t row = 0;
  std::uint32_t column = 0;
  reader_count readers;
  tile_lease lease;
};

#ifdef __CUDACC__
__device__ __forceinline__ void expect_in_shared(const void* tile, std::uint32_t alignment) {
  const std::uint32_t excess = shared_address(tile) % alignment;
  expect(ptx::is_shared(tile) && excess == 0, "a tile must lie in shared memory, aligned",
         {"in shared memory", ptx::is_shared(tile)}, {"bytes past alignment", excess});
}
#endif

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

#ifdef __CUDACC__
/// A view of a whole tile, or of a sub-tile of a two-dimensional one. Indexing applies the tile's
/// swizzle, but pointer arithmetic from an element's address does not.
template <tile_type Tile, static_extents Extents = typename Tile::extents_type>
class tile_view {
  using layout = detail::layout_of<Tile>;
  static constexpr std::size_t axes = Extents::rank();

 public:
  /// The type of the whole tile, which is const for a read-only view.
  using tile_type = Tile;
  /// The element type, without const.
  using value_type = Tile::value_type;
  /// The element type, which is const for a read-only view.
  using element_type = detail::with_const_of<Tile, value_type>;
  /// The shape of the view.
  using extents_type = Extents;

  /// The number of elements along `axis`.
  [[nodiscard]] CUDASAFE_HOST_DEVICE static constexpr int extent(std::size_t axis) noexcept {
    return static_cast<int>(Extents::static_extent(axis));
  }

  /// Returns the element at these coordinates, which may have any integer types. Checked builds
  /// trap if one is out of range.
  template <integer... Others>
  __device__ element_type& operator()(detail::any_index first, Others... others) const {
    return as<value_type>(first, others...);
  }

  /// Returns adjacent elements as one vector of up to 16 bytes, such as a `float4`. The last
  /// coordinate counts vectors, not elements.
  template <element Vector, integer... Others>
  [[nodiscard]] __device__ detail::with_const_of<Tile, Vector>& as(detail::any_index first,
                                                                   Others... others) const {
    static_assert(
        sizeof...(Others) + 1 == axes,
        "cudasafe: the number of coordinates is not the tile's rank; give one for each axis");
    constexpr std::uint32_t vector_bytes = sizeof(Vector);
    constexpr std::uint32_t width = vector_bytes / sizeof(value_type);
    static_assert(detail::chunk_bytes % sizeof(Vector) == 0 &&
                      sizeof(Vector) % sizeof(value_type) == 0 &&
                      Extents::static_extent(axes - 1) * sizeof(value_type) % sizeof(Vector) == 0,
                  "cudasafe: a vector must be whole elements, divide the row, and divide the 16 "
                  "bytes that a swizzle keeps together");
    const std::uint32_t address =
        locate(width, first.site, std::index_sequence_for<index64, Others...>{}, first.value,
               index64{others}...);
    std::int64_t index = first.value.value();
    [[maybe_unused]] std::size_t axis = 0;
    ((++axis,
      index = index * extent(axis) / (axis + 1 == axes ? width : 1) + index64{others}.value()),
     ...);
    return detail::watched(
        *static_cast<detail::with_const_of<Tile, Vector>*>(__cvta_shared_to_generic(address)),
        index, first.site);
  }

  /// Divides the view into sub-tiles of `Rows` by `Columns`, and returns the one at index (`i`,
  /// `j`). Checked builds trap if the index is out of range.
  template <std::size_t Rows, std::size_t Columns>
  [[nodiscard]] __device__ tile_view<Tile, extents<Rows, Columns>> sub(index64 i,
                                                                       index64 j = 0) const {
    static_assert(axes == 2 && Extents::static_extent(0) % Rows == 0 &&
                      Extents::static_extent(axes - 1) % Columns == 0,
                  "cudasafe: sub-tiles must divide a two-dimensional tile evenly");
    detail::expect_subscript(i, extent(0) / Rows);
    detail::expect_subscript(j, extent(axes - 1) / Columns);
    detail::tile_position part = inside_;
    part.row += static_cast<std::uint32_t>(i.value()) * std::uint32_t{Rows};
    part.column += static_cast<std::uint32_t>(j.value()) * std::uint32_t{Columns};
    return detail::access::make<tile_view<Tile, extents<Rows, Columns>>>(part);
  }

  /// Returns this view, so that generic code can take either a tile or a view.
  [[nodiscard]] __device__ tile_view view() const { return *this; }

 private:
  friend struct detail::access;

  CUDASAFE_HOST_DEVICE constexpr explicit tile_view(const detail::tile_position& place) noexcept
      : inside_(place) {}

  template <std::size_t... Axis, std::same_as<index64>... Position>
  [[nodiscard]] __device__ std::uint32_t locate(std::uint32_t width, detail::check_site site,
                                                std::index_sequence<Axis...> /*axes*/,
                                                Position... position) const {
    inside_.lease.expect_held(site);
    std::uint32_t row = 0;
    std::uint32_t column = 0;
    const auto step = [&](std::size_t axis, std::uint32_t size, index64 coordinate) {
      const bool last = axis + 1 == axes;
      const std::uint32_t limit = last ? size / width : size;
      detail::expect(0 <= coordinate && coordinate < limit, "coordinate out of range",
                     {"coordinate", coordinate}, {"extent", limit}, site);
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

  detail::tile_position inside_;
};
#endif

/// An array in shared memory that TMA can load and store. Its type determines its size, alignment
/// and swizzled addressing, the box of a tensor map, and the byte count that an mbarrier expects.
/// Declare it `__shared__`, or pass it to the kernel through a `shared_ref`, alone or in a struct.
///
/// A tile has 1 to 5 axes. Its rows must be a multiple of 16 bytes and of the swizzle span, and it
/// must fit in 227 KiB. Otherwise it does not compile.
///
/// ```cpp
/// using box = tma::tile<word, cs::extents<2, 4, 4>>;
/// // ...
/// __shared__ box tile;
/// ```
template <tile_element T, static_extents Extents, swizzle Swizzle>
class tile {
  using layout = detail::tile_layout<T, Extents, Swizzle>;

 public:
  /// The element type.
  using value_type = T;
  /// The shape of the tile.
  using extents_type = Extents;
  /// The swizzle mode.
  static constexpr swizzle swizzle_mode = Swizzle;

  /// Leaves the elements uninitialized.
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

  /// A view of the sub-tile at index (`i`, `j`), as from `tile_view::sub`.
  template <std::size_t Rows, std::size_t Columns>
  [[nodiscard]] __device__ tile_view<tile, extents<Rows, Columns>> sub(index64 i, index64 j = 0) {
    return view().template sub<Rows, Columns>(i, j);
  }
  /// A read-only view of the sub-tile at index (`i`, `j`).
  template <std::size_t Rows, std::size_t Columns>
  [[nodiscard]] __device__ tile_view<const tile, extents<Rows, Columns>> sub(index64 i,
                                                                             index64 j = 0) const {
    return view().template sub<Rows, Columns>(i, j);
  }

  /// The element at these coordinates.
  template <integer... Others>
  __device__ T& operator()(detail::any_index first, Others... others) {
    return view()(first, others...);
  }
  /// The element at these coordinates, read-only.
  template <integer... Others>
  __device__ const T& operator()(detail::any_index first, Others... others) const {
    return view()(first, others...);
  }
#endif

 private:
#ifdef __CUDACC__
  [[nodiscard]] __device__ detail::tile_position place() const {
    detail::expect_in_shared(this, layout::alignment);
    return {detail::shared_address(this), 0, 0, {}, {}};
  }
#endif

  alignas(layout::alignment) unsigned char bytes_[layout::footprint];
};

/// A two-dimensional tile with the widest swizzle whose span divides its rows. If the rows are not
/// a multiple of 32 bytes, it has no swizzle.
template <tile_element T, std::size_t Rows, std::size_t Columns>
using swizzled_tile = tile<T, extents<Rows, Columns>, widest_swizzle<T>(Columns)>;

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
