// Operands in shared memory, and the descriptors that their tile types imply.
#pragma once

#include <cudasafe/detail/ptx/mma.hpp>
#include <cudasafe/tma/detail/transfer.hpp>

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// What the tensor cores multiply. A `float` is read as tf32: its low 13 bits are ignored.
template <class T>
concept operand_element =
    detail::one_of<T, __half, __nv_bfloat16, float, __nv_fp8_e4m3, __nv_fp8_e5m2>;

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Each instruction takes this many bytes along K.
inline constexpr std::uint32_t k_step_bytes = 32;

template <class T>
concept tile_or_view = requires { typename tile_view_of<T>::tile_type; };

template <class View>
struct transposed_view {
  View view;
};

// `KMajor` says that K runs along the tile's rows.
template <class View, bool KMajor>
class shared_operand {
  using layout = layout_of<typename View::tile_type>;
  static constexpr std::uint32_t width = View::extent(View::extents_type::rank() - 1);

 public:
  using value_type = View::value_type;
  static constexpr bool in_registers = false;
  static constexpr bool k_major = KMajor;
  static constexpr int depth = View::extent(KMajor ? 1 : 0);
  static constexpr int breadth = View::extent(KMajor ? 0 : 1);  // M or N

  static_assert(View::extents_type::rank() == 2, "cudasafe: an operand is a two-dimensional tile");
  static_assert(layout::span != 0,
                "cudasafe: the tensor cores read only swizzled tiles; use swizzled_tile, with rows "
                "of a multiple of 32 bytes");
  static_assert(KMajor || sizeof(value_type) == 2,
                "cudasafe: tf32 and fp8 operands must have K along their rows: A as an (M, K) "
                "tile, and B as transposed() of an (N, K) tile");
  static_assert(width % layout::panel_columns == 0 || layout::panel_columns % width == 0,
                "cudasafe: the slice can cross a swizzle panel; make its width a multiple or a "
                "divisor of the swizzle span");

  __device__ explicit shared_operand(const View& view) : pin(access::inside(view).pin) {
    const tile_place& place = access::inside(view);
    constexpr std::uint32_t address_bits = 0x3FFFF;
    // Where K runs down the rows, this steps from one panel to the next. Otherwise it is unused.
    constexpr std::uint32_t leading_bytes = KMajor ? 16 : layout::panel_bytes;
    low_ =
        ((place.address + layout::unswizzled_offset(place.row, place.column)) & address_bits) / 16 |
        leading_bytes / 16 << 16;
  }

  // The instruction's part that starts at `across` along M or N, in its `step`th run along K.
  [[nodiscard]] __device__ __forceinline__ std::uint64_t descriptor(std::uint32_t across,
                                                                    std::uint32_t step) const {
    constexpr std::uint32_t swizzle_code = layout::span == 128 ? 1 : layout::span == 64 ? 2 : 3;
    constexpr std::uint32_t eight_rows_bytes = 8 * layout::span;
    constexpr std::uint64_t high = eight_rows_bytes / 16 | swizzle_code << 30;
    const std::uint32_t k = step * std::uint32_t{k_step_bytes / sizeof(value_type)};
    return high << 32 | (low_ + (KMajor ? layout::unswizzled_offset(across, k)
                                        : layout::unswizzled_offset(k, across)) /
                                    16);
  }

  __device__ __forceinline__ void as_a(ptx::mma_inputs& inputs, int block, int step) const {
    inputs.a_descriptor =
        descriptor(static_cast<std::uint32_t>(64 * block), static_cast<std::uint32_t>(step));
  }

  stage_pin pin;

 private:
  std::uint32_t low_;
};

// A is (M, K), so as stored it is K-major. B is (K, N), so it is K-major when transposed.
template <bool IsA, tile_or_view Tile>
__device__ __forceinline__ auto as_operand(const Tile& tile) {
  return shared_operand<tile_view_of<const Tile>, IsA>(tile.view());
}

template <bool IsA, class View>
__device__ __forceinline__ auto as_operand(const transposed_view<View>& turned) {
  return shared_operand<View, !IsA>(turned.view);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// A tile or view as an operand, with its axes swapped. It costs nothing. B is (K, N), so the usual
/// (N, K) tile is passed as `transposed(b)`.
template <detail::tile_or_view Tile>
[[nodiscard]] __device__ detail::transposed_view<detail::tile_view_of<const Tile>> transposed(
    const Tile& tile) {
  return {tile.view()};
}

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma
