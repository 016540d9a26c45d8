// The calling thread's linear index in its block and in its warp.
#pragma once

#include <cstdint>
#include <cudasafe/core/version.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

inline constexpr std::uint32_t warp_threads = 32;
inline constexpr std::uint32_t all_lanes = ~0U;

__device__ inline std::uint32_t thread_in_block() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}
__device__ inline std::uint32_t threads_in_block() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ inline std::uint32_t lane() { return thread_in_block() % warp_threads; }

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
