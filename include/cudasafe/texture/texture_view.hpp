// A kernel's view of a texture.
#pragma once

#include <cudasafe/memory/detail/storage.hpp>
#include <cudasafe/texture/detail/fetch.hpp>
#include <cudasafe/texture/detail/object.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
concept texture_coordinate = std::is_floating_point_v<T> || integer<T>;

template <texture_coordinate T>
CUDASAFE_HOST_DEVICE float as_coordinate(T value) {
  if constexpr (std::is_same_v<T, index64>) {
    return static_cast<float>(value.value());
  } else {
    return static_cast<float>(value);
  }
}

// Where a fetch reads. A cubemap takes a direction.
template <tex::geometry Geometry>
struct fetch_position {
  static constexpr geometry_traits has{Geometry};
  static constexpr std::size_t count = has.rank();
  static constexpr bool is_layered = has.layered;

  template <texture_coordinate... Coordinates>
  CUDASAFE_HOST_DEVICE explicit fetch_position(const object_ref& texture, Coordinates... given) {
    static_assert(Geometry != tex::buffer,
                  "cudasafe: a texture over a buffer takes an index, as in t[i]");
    static_assert(sizeof...(given) == count,
                  "cudasafe: the number of coordinates is not the geometry's; give x, y and z as "
                  "far as it has them, and then any layer");
    const float all[sizeof...(given) + 3] = {as_coordinate(given)...};
    at = {all[0], all[1], all[2]};
    if constexpr (is_layered && sizeof...(given) == count) {
      constexpr bool whole[] = {integer<Coordinates>...};
      static_assert(whole[count - 1],
                    "cudasafe: the last coordinate is the layer, which is an integer and is never "
                    "normalized or filtered");
      index64 last;
      (keep_if_integer(given, last), ...);
      expect(last >= 0 && last < texture.layers, "there is no such layer", {"layer", last},
             {"layers", texture.layers});
      layer = static_cast<int>(last.value());
    }
  }

  float3 at;
  int layer = 0;

 private:
  template <texture_coordinate T>
  CUDASAFE_HOST_DEVICE static void keep_if_integer([[maybe_unused]] T value,
                                                   [[maybe_unused]] index64& kept) {
    if constexpr (integer<T>) kept = value;
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tex {

/// How a kernel receives a `texture`. Only device code can fetch from it.
///
/// ```cpp
/// out.write(in(from.x, from.y), x, y);
/// ```
template <element T, geometry Geometry, read_mode Read = as_stored>
class texture_view {
  static_assert(detail::require_readable<T, Read>());

 public:
  /// The type of the stored texels.
  using value_type = T;
  /// What a fetch returns: `T`, or as many floats as it has channels.
  using result_type = detail::fetched_type<T, Read>;

  /// Makes a view of nothing, to be assigned to.
  texture_view() = default;

  /// The size in texels. For a mipmap, it is that of level 0.
  [[nodiscard]] CUDASAFE_HOST_DEVICE extent size() const noexcept { return inside_.size(); }

  /// Fetches at x, y and z, as far as the geometry has them, and in the layer that comes last. A
  /// cubemap takes a direction (x, y, z).
  ///
  /// @pre The layer exists. Checked builds trap otherwise.
  template <detail::texture_coordinate... Coordinates>
  CUDASAFE_DEVICE_ACCESS result_type operator()(Coordinates... coordinates) const {
    [[maybe_unused]] const detail::fetch_position<Geometry> position(inside_, coordinates...);
#ifdef __CUDA_ARCH__
    return detail::fetch<result_type, Geometry>(inside_.handle, position.at, position.layer);
#else
    return {};
#endif
  }

  /// Fetches from a mipmap at the level of detail `level`, which may lie between two levels.
  template <detail::texture_coordinate... Coordinates>
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS result_type at_level([[maybe_unused]] float level,
                                                            Coordinates... coordinates) const {
    [[maybe_unused]] const detail::fetch_position<Geometry> position(inside_, coordinates...);
#ifdef __CUDA_ARCH__
    return detail::fetch<result_type, Geometry>(inside_.handle, position.at, position.layer, level);
#else
    return {};
#endif
  }

  /// Fetches the element at `index` of a texture over a buffer. The index may have any integer
  /// type, since such a texture has fewer than 2^31 elements.
  ///
  /// @pre `0 <= index < size().width`. Checked builds trap otherwise.
  CUDASAFE_DEVICE_ACCESS result_type operator[](detail::any_index index) const {
    static_assert(Geometry == buffer,
                  "cudasafe: only a texture over a buffer takes an index; write t(x) or t(x, y)");
    detail::expect_subscript(index.value, inside_.width, index.site);
#ifdef __CUDA_ARCH__
    return tex1Dfetch<result_type>(inside_.handle, static_cast<int>(index.value.value()));
#else
    return {};
#endif
  }

  /// The CUDA handle, for fetches that have no member here. On the host, pass it to a kernel with
  /// `unsafe::trust(view.native(), view)`, or nothing keeps the texture alive.
  [[nodiscard]] CUDASAFE_HOST_DEVICE cudaTextureObject_t native() const noexcept {
    return inside_.handle;
  }

 private:
  friend struct detail::access;
  explicit texture_view(const detail::object_ref& object) noexcept : inside_(object) {}

  detail::object_ref inside_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tex

template <cudasafe::element T, cudasafe::tex::geometry Geometry, cudasafe::tex::read_mode Read>
struct cudasafe::argument_traits<cudasafe::tex::texture_view<T, Geometry, Read>> {
  template <class Visit>
  static void views(const tex::texture_view<T, Geometry, Read>& value, Visit& visit) {
    detail::access::inside(value).add_to(visit.refs, detail::access_mode::read);
  }
};
