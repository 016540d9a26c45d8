// The swizzle modes, element types and shapes that a tile can have.
#pragma once

#include <cstdint>
#include <cudasafe/layout/extents.hpp>
#include <cudasafe/memory/argument_traits.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// The swizzle mode of a tile. A swizzle permutes the 16-byte chunks within each row, so that
/// accesses down a column avoid bank conflicts. The value is the swizzle span: the number of bytes
/// of a row within which chunks are permuted.
enum class swizzle : std::uint8_t { none = 0, bytes32 = 32, bytes64 = 64, bytes128 = 128 };

/// Satisfied by the element types that TMA can copy: integers of up to 64 bits, `float`, `double`,
/// `__half`, `__nv_bfloat16`, `__nv_fp8_e4m3` and `__nv_fp8_e5m2`.
template <class T>
concept tile_element =
    (std::is_integral_v<T> && sizeof(T) <= 8 && !std::is_const_v<T>) ||
    detail::one_of<T, float, double, __half, __nv_bfloat16, __nv_fp8_e4m3, __nv_fp8_e5m2>;

/// Satisfied by an `extents` type whose extents are all known at compile time.
template <class T>
concept static_extents = extents_type<T> && T::rank_dynamic() == 0;

/// Returns the widest swizzle whose span divides a row of `columns` elements, or `none`.
template <tile_element T>
CUDASAFE_HOST_DEVICE consteval swizzle widest_swizzle(std::size_t columns) {
  const std::size_t bytes = columns * sizeof(T);
  return bytes % 128 == 0  ? swizzle::bytes128
         : bytes % 64 == 0 ? swizzle::bytes64
         : bytes % 32 == 0 ? swizzle::bytes32
                           : swizzle::none;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
