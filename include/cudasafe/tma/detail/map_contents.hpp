// Traits and types for what a tensor map holds beside the driver's encoding.
#pragma once

#include <cudasafe/layout/coords.hpp>
#include <cudasafe/layout/detail/divisor.hpp>
#include <cudasafe/layout/device_mdarray.hpp>
#include <cudasafe/tma/tile_layout.hpp>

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

// TMA's min and max reductions take their signedness from the map's data type, but its bitwise
// reductions are illegal instructions on a signed 64-bit map. A writable map of that type therefore
// holds a second, unsigned encoding.
template <tma::tile_element T, bool Writable>
inline constexpr std::size_t map_encodings =
    Writable && std::is_integral_v<T> && std::is_signed_v<T> && sizeof(T) == 8 ? 2 : 1;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
