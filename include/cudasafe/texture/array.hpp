// CUDA arrays: memory in the layout that textures and surfaces read fastest.
#pragma once

#include <cudasafe/layout/coords.hpp>
#include <cudasafe/memory/detail/storage.hpp>
#include <cudasafe/runtime/stream.hpp>
#include <cudasafe/texture/detail/array_memory.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tex {

/// A view of an `array`, or of one level of a `mipmapped_array`, for copies, textures and surfaces.
/// It is read-only if `T` is const. A kernel cannot take it.
template <element T, geometry Geometry>
class array_view {
 public:
  /// `T`, which may be const.
  using element_type = T;
  /// `T` without const.
  using value_type = std::remove_const_t<T>;

  /// Converts a writable view into a read-only one.
  template <detail::viewable_as<T> U>
  array_view(const array_view<U, Geometry>& other) noexcept
      : inside_(detail::access::inside(other)) {}

  /// The size, by name.
  [[nodiscard]] extent size() const noexcept { return inside_.size; }

  /// The shape of a row-major view with the same texels: the layers, the faces, the depth, the
  /// height and the width, as far as the geometry has them.
  [[nodiscard]] coords<detail::rank_of_geometry<Geometry>> shape() const noexcept {
    constexpr detail::geometry_traits has(Geometry);
    const extent& along = inside_.size;
    coords<detail::rank_of_geometry<Geometry>> all;
    std::size_t axis = 0;
    for (const index64 next : {along.layers, index64{has.cube ? detail::cube_faces : 0},
                               along.depth, has.cube ? along.width : along.height, along.width}) {
      if (next != 0) all[axis++] = next;
    }
    return all;
  }

  /// The CUDA handle, which the array still owns. Raw calls through it keep nothing alive.
  [[nodiscard]] cudaArray_t native() const noexcept { return inside_.native; }

 private:
  friend struct detail::access;
  explicit array_view(const detail::array_level& level) noexcept : inside_(level) {}

  detail::array_level inside_;
};

/// Owns a CUDA array of uninitialized texels. Its memory is freed once all work that uses it has
/// finished, and no texture, surface or graph refers to it.
///
/// ```cpp
/// tex::array<float, tex::d2> image(stream, {.width = width, .height = height});
/// cs::copy(stream, pixels, image);
/// ```
template <element T, geometry Geometry>
  requires(Geometry != buffer)
class array {
  static_assert(detail::require_texel<T>());

 public:
  /// The type of the texels.
  using value_type = T;

  /// Allocates an array on the stream's device.
  ///
  /// @throws usage_error if `size` does not suit the geometry, or exceeds the device's limits.
  /// @throws out_of_memory if the device has too little memory.
  array(stream_ref stream, const extent& size, source_line where = {})
      : inside_(detail::allocate_array(detail::handle_of(stream), Geometry, detail::format_of<T>(),
                                       size, 0, where)) {}

  /// Makes an empty one, to be assigned to.
  array() = default;
  CUDASAFE_MOVE_ONLY(array);

  /// The size, by name.
  [[nodiscard]] extent size(source_line where = {}) const { return view(where).size(); }
  /// The row-major shape, as from `array_view::shape`.
  [[nodiscard]] auto shape(source_line where = {}) const { return view(where).shape(); }

  /// A view of the array.
  [[nodiscard]] array_view<T, Geometry> view(source_line where = {}) & { return whole(where); }
  /// A read-only view of the array.
  [[nodiscard]] array_view<const T, Geometry> view(source_line where = {}) const& {
    return whole(where);
  }
  CUDASAFE_TEMPORARY_VIEW array_view<T, Geometry> view() const&&;

 private:
  friend struct detail::access;

  [[nodiscard]] array_view<T, Geometry> whole(source_line where) const {
    return detail::access::make_on_host<array_view<T, Geometry>>(
        inside_.checked("array", where).levels[0]);
  }

  detail::owner<detail::array_memory> inside_;
};

/// Owns an array with several levels of detail, each half the size of the one before, rounded down.
/// The number of layers stays the same. The levels are uninitialized, and each is written as an
/// `array` is.
template <element T, geometry Geometry>
  requires(Geometry != buffer)
class mipmapped_array {
  static_assert(detail::require_texel<T>());

 public:
  /// The type of the texels.
  using value_type = T;

  /// Allocates all levels, down to a single texel. It throws as an `array` does.
  mipmapped_array(stream_ref stream, const extent& size, source_line where = {})
      : mipmapped_array(stream, size, detail::most_levels(size), where) {}

  /// Allocates the first `count` levels.
  ///
  /// @throws usage_error also unless `count` is from 1 to the number of all levels.
  mipmapped_array(stream_ref stream, const extent& size, index64 count, source_line where = {}) {
    detail::check_members(Geometry, size, where);
    detail::expect(count >= 1 && count <= detail::most_levels(size),
                   "a mipmap has at least one level, and none after the one of a single texel",
                   {"levels", count}, {"limit", detail::most_levels(size)}, where);
    inside_ = detail::allocate_array(detail::handle_of(stream), Geometry, detail::format_of<T>(),
                                     size, narrow<int>(count), where);
  }

  /// Makes an empty one, to be assigned to.
  mipmapped_array() = default;
  CUDASAFE_MOVE_ONLY(mipmapped_array);

  /// The number of levels.
  [[nodiscard]] index64 levels(source_line where = {}) const {
    return inside_.checked("mipmapped_array", where).levels.size();
  }

  /// A view of one level, where 0 is the largest.
  /// @throws usage_error if there is no such level.
  [[nodiscard]] array_view<T, Geometry> level(index64 number, source_line where = {}) & {
    return find(number, where);
  }
  /// A read-only view of one level.
  [[nodiscard]] array_view<const T, Geometry> level(index64 number, source_line where = {}) const& {
    return find(number, where);
  }
  CUDASAFE_TEMPORARY_VIEW array_view<T, Geometry> level(index64) const&&;

 private:
  friend struct detail::access;

  [[nodiscard]] array_view<T, Geometry> find(index64 number, source_line where) const {
    detail::expect(number >= 0 && number < levels(where), "the mipmap has no such level",
                   {"level", number}, {"levels", levels(where)}, where);
    return detail::access::make_on_host<array_view<T, Geometry>>(
        inside_->levels[static_cast<std::size_t>(number)]);
  }

  detail::owner<detail::array_memory> inside_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tex

namespace cudasafe::inline CUDASAFE_ABI {

template <element T, tex::geometry Geometry>
struct argument_traits<tex::array<T, Geometry>> : detail::owner_of_view {};

// `enqueue` passes it as a `cudaArray_t`.
template <element T, tex::geometry Geometry>
struct argument_traits<tex::array_view<T, Geometry>> {
  template <class Visit>
  static void views(const tex::array_view<T, Geometry>& value, Visit& visit) {
    const detail::array_level& level = detail::access::inside(value);
    visit.refs.add(level.key, level.touched(detail::weaker(visit.strongest, detail::mode_of<T>)));
  }
  static detail::with_const_of<T, cudaArray>* pointer(
      const tex::array_view<T, Geometry>& value) noexcept {
    return value.native();
  }
};

namespace detail {

template <class View>
inline constexpr bool is_array_view = false;
template <element T, tex::geometry Geometry>
inline constexpr bool is_array_view<tex::array_view<T, Geometry>> = true;

template <class T>
concept texture_array = is_array_view<view_type<T>>;

template <class Source, class View>
concept viewed_as = std::convertible_to<view_type<Source>, View>;

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
