// The shapes that an array, texture or surface can have.
#pragma once

#include <cudasafe/core/index64.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tex {

/// Says which coordinates address a texel. Each value is also a member of `tex`, as in `tex::d2`.
enum class geometry : std::uint8_t {
  d1,               ///< x
  d2,               ///< x and y
  d3,               ///< x, y and z
  layered_d1,       ///< x, and a layer
  layered_d2,       ///< x, y and a layer
  cubemap,          ///< Six square faces
  layered_cubemap,  ///< Six square faces in each layer
  buffer            ///< An index into a buffer. Only a texture can have this geometry.
};
using enum geometry;

/// The size of an array, in texels. The members that its geometry lacks stay 0, and a cubemap's
/// faces have only a width.
struct extent {
  index64 width = 0;   ///< Along x.
  index64 height = 0;  ///< Along y.
  index64 depth = 0;   ///< Along z.
  index64 layers = 0;  ///< The number of layers.

  /// Whether all four members are equal.
  bool operator==(const extent&) const = default;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tex

namespace cudasafe::inline CUDASAFE_ABI::detail {

inline constexpr int cube_faces = 6;

// What each geometry has.
struct geometry_traits {
  int axes;  // of one layer or face
  bool layered;
  bool cube;

  CUDASAFE_HOST_DEVICE constexpr explicit geometry_traits(tex::geometry kind)
      : axes(kind == tex::d3                                                     ? 3
             : kind == tex::d1 || kind == tex::layered_d1 || kind == tex::buffer ? 1
                                                                                 : 2),
        layered(kind == tex::layered_d1 || kind == tex::layered_d2 || kind == tex::layered_cubemap),
        cube(kind == tex::cubemap || kind == tex::layered_cubemap) {}

  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr std::size_t rank() const {
    return static_cast<std::size_t>(axes) + (layered ? 1 : 0) + (cube ? 1 : 0);
  }
};

template <tex::geometry Geometry>
inline constexpr std::size_t rank_of_geometry = geometry_traits(Geometry).rank();

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
