// The device functions of a programmatic dependent launch.
#pragma once

#include <cudasafe/core/config.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// In a `dependent` kernel, waits until the previous kernel has ended and its writes are visible.
__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

/// Lets a following `dependent` kernel start, once every block has called this or ended.
__device__ inline void allow_next_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

}  // namespace cudasafe::inline CUDASAFE_ABI
