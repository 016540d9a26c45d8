// Steers nvcc's unrolling of a loop from inside a range, where no `#pragma unroll` can be written.
#pragma once

#include <cstddef>
#include <cudasafe/core/version.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail::ptx {

// A zero that looks to nvcc's optimizer like a load from global memory. Added to a loop's step, it
// hides the trip count, and so prevents unrolling, exactly if the loop stores to global memory.
// Otherwise the load is moved out of the loop. ptxas sees that the mask is 0, and drops the load.
class zero_in_memory {
 public:
  __device__ zero_in_memory() : address_(__cvta_generic_to_global("")) {
#ifdef __CUDA_ARCH__
    asm("" : "+l"(address_), "+r"(mask_));
#endif
  }

  [[nodiscard]] __device__ unsigned load() const {
    return *static_cast<const unsigned char*>(__cvta_global_to_generic(address_)) & mask_;
  }

 private:
  std::size_t address_;
  unsigned mask_ = 0;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail::ptx
