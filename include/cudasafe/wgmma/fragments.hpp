// How a warpgroup's registers divide up a matrix. In each block of 64 rows, a thread has two rows,
// 8 apart, which it shares with three neighbours: its quad.
#pragma once

#include <cudasafe/wgmma/shared_operand.hpp>
#include <cudasafe/wgmma/warpgroup.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

inline constexpr int block_rows = 64;

__device__ inline int place_in_quad() { return static_cast<int>(lane() % 4); }
__device__ inline int warp_first_row() { return 16 * (tma::warp_index() % group_warps); }

// The thread's `slot`th row.
__device__ inline int own_row(int slot) {
  return slot / 2 * block_rows + warp_first_row() + slot % 2 * 8 + static_cast<int>(lane() / 4);
}

// Two neighbours in a row, rounded to T, in the low bits.
template <wgmma::operand_element T>
  requires(sizeof(T) <= 2)
__device__ std::uint32_t pack(float left, float right) {
  if constexpr (std::is_same_v<T, __half>)
    return ptx::pack_f16(left, right);
  else if constexpr (std::is_same_v<T, __nv_bfloat16>)
    return ptx::pack_bf16(left, right);
  else if constexpr (std::is_same_v<T, __nv_fp8_e4m3>)
    return ptx::pack_e4m3(left, right);
  else
    return ptx::pack_e5m2(left, right);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

template <int Rows, int Columns>
class accumulator;

/// One `float` for each of an accumulator's `Rows`, in the registers of the threads that hold the
/// row.
template <int Rows>
class row_values {
 public:
  /// `value` for every row.
  __device__ explicit row_values(float value = 0) {
    for (float& each : inside_) each = value;
  }

  /// Calls `visit(row, value, other values...)` for each of this thread's rows. Four threads visit
  /// each row, and must do the same.
  template <class Visit, std::same_as<row_values>... Others>
  __device__ __forceinline__ void for_each(Visit&& visit, Others&... others) {
#pragma unroll
    for (int slot = 0; slot < slots; ++slot)
      visit(detail::own_row(slot), inside_[slot], others.inside_[slot]...);
  }

 private:
  friend struct detail::access;
  static constexpr int slots = 2 * Rows / detail::block_rows;
  float inside_[slots];
};

/// An A operand of `Rows` by `Depth` in registers. It comes from a tile, or from an accumulator's
/// `to_operand`.
template <operand_element T, int Rows, int Depth>
class register_operand {
  static_assert(
      Rows % detail::block_rows == 0 && Depth * sizeof(T) % detail::k_step_bytes == 0,
      "cudasafe: a register operand has a multiple of 64 rows, and rows of a multiple of 32 bytes");
  static constexpr int steps = Depth * sizeof(T) / detail::k_step_bytes;

 public:
  /// Loads a tile or view of the same type and shape. It need not be swizzled.
  template <detail::tile_or_view Tile>
  __device__ __forceinline__ explicit register_operand(const Tile& tile) {
    using view = detail::tile_view_of<const Tile>;
    static_assert(std::is_same_v<typename view::value_type, T> && view::extent(0) == Rows &&
                      view::extent(1) == Depth,
                  "cudasafe: the tile's element type or shape is not the operand's");
    each_word([&](int slot, int word) {
      return tile.view().template as<std::uint32_t>(detail::own_row(slot),
                                                    4 * word + detail::place_in_quad());
    });
  }

 private:
  friend struct detail::access;
  template <int, int>
  friend class accumulator;

  register_operand() = default;

  // A quad holds 16 bytes of a row in each `word`.
  template <class Make>
  __device__ __forceinline__ void each_word(Make make) {
#pragma unroll
    for (int slot = 0; slot < 2 * Rows / detail::block_rows; ++slot) {
#pragma unroll
      for (int word = 0; word < 2 * steps; ++word) {
        std::uint32_t& target = inside_[slot / 2][word / 2][word % 2 * 2 + slot % 2];
        target = make(slot, word);
        // Or the compiler may compute it between two multiplies, and ptxas then serialises them.
        detail::ptx::pin(target);
      }
    }
  }

  std::uint32_t inside_[Rows / detail::block_rows][steps][4];
};

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <wgmma::operand_element T, int Rows, int Depth>
struct held_operand {
  using value_type = T;
  static constexpr bool in_registers = true;
  static constexpr bool k_major = true;
  static constexpr int depth = Depth;
  static constexpr int breadth = Rows;

  const wgmma::register_operand<T, Rows, Depth>& source;
  stage_pin pin = {};

  __device__ __forceinline__ void as_a(ptx::mma_inputs& inputs, int block, int step) const {
    for (int i = 0; i < 4; ++i) inputs.a[i] = access::inside(source)[block][step][i];
  }
};

template <bool IsA, wgmma::operand_element T, int Rows, int Depth>
__device__ __forceinline__ held_operand<T, Rows, Depth> as_operand(
    const wgmma::register_operand<T, Rows, Depth>& operand) {
  static_assert(IsA, "cudasafe: only A can be in registers; store B to a tile");
  return {operand};
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
