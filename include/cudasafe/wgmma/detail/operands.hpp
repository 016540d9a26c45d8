// Turns tiles into matrix descriptors, and register operands into instruction inputs.
#pragma once

#include <cudasafe/detail/ptx/mma.hpp>
#include <cudasafe/wgmma/fragments.hpp>
#include <cudasafe/wgmma/shared_operand.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// An operand in shared memory. `KMajor` means that K is the tile's last, contiguous axis.
template <class View, bool KMajor, bool IsA>
class shared_operand {
  using layout = layout_of<typename View::tile_type>;
  static constexpr std::uint32_t width = View::extent(View::extents_type::rank() - 1);

 public:
  using value_type = View::value_type;
  static constexpr bool in_registers = false;
  static constexpr bool k_major = KMajor;
  static constexpr int depth = View::extent(KMajor ? 1 : 0);
  static constexpr int breadth = View::extent(KMajor ? 0 : 1);  // The extent along M or N.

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

  __device__ explicit shared_operand(const View& view) {
    const tile_position& place = access::inside(view);
    place.lease.expect_held();
    in_use_ = {place.readers, place.readers.counts == nullptr, sampled_address(place)};
    constexpr std::uint32_t address_bits = 0x3FFFF;
    // The descriptor's leading-dimension byte offset. For an MN-major operand it is the distance
    // between panels, and for a K-major one it is unused.
    constexpr std::uint32_t leading_bytes = KMajor ? 16 : layout::panel_bytes;
    low_ =
        ((place.address + layout::unswizzled_offset(place.row, place.column)) & address_bits) / 16 |
        leading_bytes / 16 << 16;
  }

  // Returns the matrix descriptor of the part that starts at `across` along M or N, for the
  // `step`th instruction along K.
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

  [[nodiscard]] __device__ __forceinline__ operand_in_use in_use() const { return in_use_; }

 private:
  // The lanes spread over the groups of 8 rows in each panel, since a load may fill only part of
  // the operand. A warp reads only its own part of A, and may overwrite that before the others
  // finish.
  __device__ __forceinline__ static std::uint32_t sampled_address(const tile_position& place) {
    constexpr std::uint32_t groups = IsA && KMajor ? 2 : (View::extent(0) + 7) / 8;
    constexpr std::uint32_t panels =
        IsA && !KMajor ? 1 : (width + layout::panel_columns - 1) / layout::panel_columns;
    const auto own = static_cast<std::uint32_t>(IsA ? warp_first_row() : 0);
    const std::uint32_t spot = lane() * ((groups * panels + 31) / 32);
    return place.address + layout::offset(place.row + (KMajor ? own : 0) + spot % groups * 8,
                                          place.column + (KMajor ? 0 : own) +
                                              spot / groups % panels * layout::panel_columns);
  }

  operand_in_use in_use_;
  std::uint32_t low_;
};

// A is (M, K), so it is K-major as stored. B is (K, N), so it is K-major when it is transposed.
template <bool IsA, tile_or_view Tile>
__device__ __forceinline__ auto as_operand(const Tile& tile) {
  return shared_operand<tile_view_of<const Tile>, IsA, IsA>(tile.view());
}

template <bool IsA, class View>
__device__ __forceinline__ auto as_operand(const transposed_view<View>& turned) {
  return shared_operand<View, !IsA, IsA>(turned.view);
}

template <wgmma::operand_element T, int Rows, int Depth>
struct register_operand_ref {
  using value_type = T;
  static constexpr bool in_registers = true;
  static constexpr bool k_major = true;
  static constexpr int depth = Depth;
  static constexpr int breadth = Rows;

  const wgmma::register_operand<T, Rows, Depth>& source;

  [[nodiscard]] __device__ __forceinline__ static operand_in_use in_use() { return {}; }

  __device__ __forceinline__ void as_a(ptx::mma_inputs& inputs, int block, int step) const {
    for (int i = 0; i < 4; ++i) inputs.a[i] = access::inside(source)[block][step][i];
  }
};

template <bool IsA, wgmma::operand_element T, int Rows, int Depth>
__device__ __forceinline__ register_operand_ref<T, Rows, Depth> as_operand(
    const wgmma::register_operand<T, Rows, Depth>& operand) {
  static_assert(IsA, "cudasafe: only A can be in registers; store B to a tile");
  return {operand};
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
