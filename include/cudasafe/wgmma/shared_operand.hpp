// The element types that wgmma multiplies, and transposed operands in shared memory.
#pragma once

#include <cudasafe/tma/detail/transfer.hpp>

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// Satisfied by the element types that the tensor cores multiply. A `float` is read as tf32, so its
/// low 13 bits are ignored.
template <class T>
concept operand_element =
    detail::one_of<T, __half, __nv_bfloat16, float, __nv_fp8_e4m3, __nv_fp8_e5m2>;

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class View>
struct transposed_view {
  View view;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// Returns a tile or view as an operand with its two axes swapped. No data is moved. B is (K, N),
/// so the usual K-major (N, K) tile is passed as `transposed(b)`.
template <detail::tile_or_view Tile>
[[nodiscard]] __device__ detail::transposed_view<detail::tile_view_of<const Tile>> transposed(
    const Tile& tile) {
  return {tile.view()};
}

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma
