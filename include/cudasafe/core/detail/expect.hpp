// Rules that hold in both host and device code.
#pragma once

#include <cstdio>
#include <cudasafe/core/error.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

#ifdef __CUDACC__
// One printf, so that reports from several threads do not interleave.
[[noreturn]] __device__ __noinline__ inline void trap(const char* rule, const char* first_name,
                                                      long long first, const char* second_name,
                                                      long long second) {
  printf("cudasafe: %s (%s %lld, %s %lld) in block (%u, %u, %u), thread (%u, %u, %u)\n", rule,
         first_name, first, second_name, second, blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x,
         threadIdx.y, threadIdx.z);
  __trap();
  __builtin_unreachable();
}
#endif

// The host throws, in every build. A kernel reports and traps, in checked builds.
CUDASAFE_HOST_DEVICE constexpr void expect([[maybe_unused]] bool holds,
                                           [[maybe_unused]] const char* rule,
                                           [[maybe_unused]] fact first,
                                           [[maybe_unused]] fact second,
                                           [[maybe_unused]] source_line where = nowhere()) {
#ifndef __CUDA_ARCH__
  if (!holds) fail(rule, {first, second}, where);
#elif CUDASAFE_CHECKED
  if (!holds) trap(rule, first.name, first.number, second.name, second.number);
#endif
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
