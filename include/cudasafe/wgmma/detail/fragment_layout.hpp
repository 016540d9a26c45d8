// How wgmma distributes a matrix over a warpgroup's registers. In each block of 64 rows, a thread
// holds parts of two rows that are 8 apart. It shares those rows with three adjacent lanes, and the
// four are called a quad.
#pragma once

#include <cudasafe/detail/ptx/warpgroup.hpp>
#include <cudasafe/wgmma/shared_operand.hpp>
#include <cudasafe/wgmma/warpgroup.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

inline constexpr int block_rows = 64;

// Each wgmma instruction consumes this many bytes along K.
inline constexpr std::uint32_t k_step_bytes = 32;

__device__ inline int lane_in_quad() { return static_cast<int>(lane() % 4); }
__device__ inline int warp_first_row() { return 16 * (tma::warp_index() % group_warps); }

// Returns the matrix row of the calling thread's `slot`th row. It has two slots in each block.
__device__ inline int thread_row(int slot) {
  return slot / 2 * block_rows + warp_first_row() + slot % 2 * 8 + static_cast<int>(lane() / 4);
}

// Rounds two adjacent elements to T, and packs them into the low bits of a register.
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

// Selects the constructor of register_operand that computes each register with a function.
struct from_words {};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
