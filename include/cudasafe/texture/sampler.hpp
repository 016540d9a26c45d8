// How a texture turns coordinates into a value: its read mode, filter and address modes.
#pragma once

#include <cudasafe/core/detail/access.hpp>
#include <cudasafe/texture/detail/format.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tex {

/// Says what a fetch returns. Each value is also a member of `tex`.
enum class read_mode : std::uint8_t {
  as_stored,  ///< The texel itself, except that a `__half` becomes a `float`.
  as_float    ///< An integer of 8 or 16 bits, scaled to [0, 1], or to [-1, 1] if it is signed.
};
using enum read_mode;

/// Says what a coordinate outside the texture fetches. Each value is also a member of `tex`.
enum class address_mode : std::uint8_t {
  wrap = cudaAddressModeWrap,      ///< The texture repeats. It needs normalized coordinates.
  clamp = cudaAddressModeClamp,    ///< The nearest texel of the edge.
  mirror = cudaAddressModeMirror,  ///< Every other repeat is reflected. It needs them too.
  border = cudaAddressModeBorder   ///< The border color.
};
using enum address_mode;

/// An address mode for each axis.
struct address_modes {
  /// One mode for all axes.
  constexpr address_modes(address_mode all = clamp) noexcept : x(all), y(all), z(all) {}
  /// A mode for each axis.
  constexpr address_modes(address_mode along_x, address_mode along_y,
                          address_mode along_z = clamp) noexcept
      : x(along_x), y(along_y), z(along_z) {}

  address_mode x;  ///< Along x.
  address_mode y;  ///< Along y.
  address_mode z;  ///< Along z.
};

/// The type of `nearest`.
struct nearest_t {};
/// The filter that returns the texel in which the coordinates lie.
inline constexpr nearest_t nearest;

/// The type of `linear`.
struct linear_t {};
/// The filter that interpolates between the nearest texels, whose centers lie at `i + 0.5`. Its
/// weights have 8 fractional bits.
inline constexpr linear_t linear;

/// Holds `nearest` or, if the texture's fetches return floats, `linear`.
template <bool Floats = true>
class filter_mode {
 public:
  /// The nearest texel.
  constexpr filter_mode(nearest_t /*filter*/) noexcept : inside_(cudaFilterModePoint) {}
  /// Linear interpolation.
  constexpr filter_mode(linear_t /*filter*/) noexcept : inside_(cudaFilterModeLinear) {
    static_assert(Floats,
                  "cudasafe: integers cannot be filtered linearly; use tex::nearest, or read 8- "
                  "and 16-bit texels with tex::as_float");
  }

 private:
  friend struct detail::access;
  cudaTextureFilterMode inside_;
};

/// The options of a texture. Name those that you set, in this order, as in
/// `{.filter = tex::linear}`.
template <bool Floats = true>
struct sampler {
  filter_mode<Floats> filter = nearest;  ///< Between texels.
  address_modes address = {};            ///< Outside the texture.
  /// Whether coordinates run from 0 to 1, and not to the size. A mipmap needs that.
  bool normalized_coordinates = false;
  filter_mode<Floats> mipmap_filter = nearest;  ///< Between levels.
  float4 border_color = {};  ///< For `border`. A texture of integers has only zero.
  int anisotropy = 1;        ///< The most samples of an anisotropic fetch, from 1 to 16.
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tex

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T, tex::read_mode Read>
inline constexpr bool fetches_floats =
    Read == tex::as_float || format_of<T>().kind == cudaChannelFormatKindFloat;

template <class T, tex::read_mode Read>
using fetched_type =
    std::conditional_t<fetches_floats<T, Read>, float_vector<format_of<T>().channels>, T>;

template <class T, tex::read_mode Read>
CUDASAFE_HOST_DEVICE consteval bool require_readable() {
  static_assert(require_texel<T>());
  static_assert(Read == tex::as_stored || (format_of<T>().bits <= 16 &&
                                           format_of<T>().kind != cudaChannelFormatKindFloat),
                "cudasafe: only integers of 8 or 16 bits can be read with tex::as_float");
  return true;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
