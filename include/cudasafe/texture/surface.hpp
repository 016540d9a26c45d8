// Surfaces, through which a kernel reads and writes an array's texels.
#pragma once

#include <cudasafe/texture/array.hpp>
#include <cudasafe/texture/detail/fetch.hpp>
#include <cudasafe/texture/detail/object.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tex {

/// How a kernel receives a `surface`. It is read-only if `T` is const. Its coordinates are
/// integers, and count texels, not bytes: x, y and z as far as the geometry has them, then any
/// face, and then any layer. Checked builds trap if one is out of range, and so does the hardware.
template <element T, geometry Geometry>
  requires(Geometry != buffer)
class surface_view {
  static_assert(detail::require_texel<std::remove_const_t<T>>());

 public:
  /// `T`, which may be const.
  using element_type = T;
  /// `T` without const.
  using value_type = std::remove_const_t<T>;

  /// Makes a view of nothing, to be assigned to.
  surface_view() = default;

  /// Converts a writable view into a read-only one.
  template <detail::viewable_as<T> U>
  CUDASAFE_HOST_DEVICE surface_view(const surface_view<U, Geometry>& other) noexcept
      : inside_(detail::access::inside(other)) {}

  /// The size in texels.
  [[nodiscard]] CUDASAFE_HOST_DEVICE extent size() const noexcept { return inside_.size(); }

  /// Returns the texel at these coordinates. A write by the same kernel may not be seen.
  template <integer... Coordinates>
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS value_type read(Coordinates... coordinates) const {
    [[maybe_unused]] const int3 at = locate(coordinates...);
    value_type texel{};
#ifdef __CUDA_ARCH__
    const auto word =
        detail::read_surface<detail::surface_word<sizeof(T)>, Geometry>(inside_.handle, at);
    memcpy(static_cast<void*>(&texel), &word, sizeof(T));
#endif
    return texel;
  }

  /// Sets the texel at these coordinates.
  template <integer... Coordinates>
  CUDASAFE_DEVICE_ACCESS void write([[maybe_unused]] const value_type& texel,
                                    Coordinates... coordinates) const {
    static_assert(!std::is_const_v<T>, "cudasafe: a surface_view of const texels is read-only");
    [[maybe_unused]] const int3 at = locate(coordinates...);
#ifdef __CUDA_ARCH__
    detail::surface_word<sizeof(T)> word;
    memcpy(&word, &texel, sizeof(T));
    detail::write_surface<Geometry>(inside_.handle, at, word);
#endif
  }

  /// The CUDA handle, with the caveat of `texture_view::native`.
  [[nodiscard]] CUDASAFE_HOST_DEVICE cudaSurfaceObject_t native() const noexcept {
    return inside_.handle;
  }

 private:
  friend struct detail::access;
  explicit surface_view(const detail::object_ref& object) noexcept : inside_(object) {}

  template <integer... Coordinates>
  [[nodiscard]] CUDASAFE_HOST_DEVICE int3 locate(Coordinates... coordinates) const {
    constexpr detail::geometry_traits has(Geometry);
    static_assert(sizeof...(coordinates) == has.rank(),
                  "cudasafe: the number of coordinates is not the geometry's; a surface takes x, "
                  "y and z as far as it has them, then any face, and then any layer");
    const index64 given[sizeof...(coordinates) + 4] = {index64{coordinates}...};
    const int limits[] = {inside_.width,
                          has.cube        ? inside_.width
                          : has.axes == 1 ? inside_.layers
                                          : inside_.height,
                          has.cube      ? detail::cube_faces
                          : has.layered ? inside_.layers
                                        : inside_.depth,
                          inside_.layers};
    int at[4] = {};
    for (std::size_t axis = 0; axis != has.rank(); ++axis) {
      detail::expect(given[axis] >= 0 && given[axis] < limits[axis], "coordinate out of range",
                     {"coordinate", given[axis]}, {"extent", limits[axis]});
      at[axis] = static_cast<int>(given[axis].value());
    }
    return {at[0] * int{sizeof(T)}, at[1], at[2] + detail::cube_faces * at[3]};
  }

  detail::object_ref inside_;
};

/// Owns a surface object, and keeps its array alive. A kernel receives it as a `surface_view`.
///
/// ```cpp
/// tex::surface<float, tex::d2> target(turned);
/// ```
template <element T, geometry Geometry>
  requires(Geometry != buffer)
class surface {
 public:
  /// Creates a surface over an `array`, or over one level of a mipmap.
  ///
  /// @throws usage_error if the array has been destroyed, or exceeds the device's limits for
  ///   surfaces, which are lower than those for textures.
  template <detail::viewed_as<array_view<T, Geometry>> Source>
  explicit surface(Source&& source, source_line where = {}) {
    const array_view<T, Geometry> texels = detail::view_of(source, where);
    detail::resource_refs memory;
    detail::view_collector{memory}(texels);
    memory.acquire(where);
    const auto& array = static_cast<const detail::array_memory&>(*memory.entries().front().item);
    if (!array.allows_surfaces) {
      detail::refuse_extent("the array is larger than the device allows for a surface",
                            detail::native_extent(Geometry, array.levels[0].size),
                            detail::surface_limits(Geometry), detail::device_from_id(array.device),
                            where);
    }
    inside_ = detail::create_object(memory, detail::describe_array(texels.native()), nullptr,
                                    texels.size(), where);
  }

  /// Makes an empty one, to be assigned to.
  surface() = default;
  CUDASAFE_MOVE_ONLY(surface);

  /// The view that a kernel takes. A launch also converts the surface to it.
  [[nodiscard]] surface_view<T, Geometry> view(source_line where = {}) & { return whole(where); }
  /// A read-only view.
  [[nodiscard]] surface_view<const T, Geometry> view(source_line where = {}) const& {
    return whole(where);
  }
  CUDASAFE_TEMPORARY_VIEW surface_view<T, Geometry> view() const&&;

  /// Converts to the view.
  operator surface_view<T, Geometry>() & { return view(); }
  /// Converts to a read-only view.
  operator surface_view<const T, Geometry>() const& { return view(); }
  CUDASAFE_TEMPORARY_VIEW operator surface_view<const T, Geometry>() const&&;

 private:
  [[nodiscard]] surface_view<T, Geometry> whole(source_line where) const {
    return detail::access::make_on_host<surface_view<T, Geometry>>(
        inside_.checked("surface", where).ref);
  }

  detail::owner<detail::texture_object> inside_;
};

/// A surface over an array takes its texel type and geometry.
template <element T, geometry Geometry>
surface(array<T, Geometry>&) -> surface<T, Geometry>;

}  // namespace cudasafe::inline CUDASAFE_ABI::tex

namespace cudasafe::inline CUDASAFE_ABI {

template <element T, tex::geometry Geometry>
struct argument_traits<tex::surface<T, Geometry>> : detail::owner_of_view {};

template <element T, tex::geometry Geometry>
struct argument_traits<tex::surface_view<T, Geometry>> {
  template <class Visit>
  static void views(const tex::surface_view<T, Geometry>& value, Visit& visit) {
    detail::access::inside(value).add_to(visit.refs,
                                         detail::weaker(visit.strongest, detail::mode_of<T>));
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI
