// Run-time checks that work in both host and device code.
#pragma once

#include <cstdio>
#include <cudasafe/core/error.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

#ifdef __CUDACC__
// Prints the broken rule and traps. It uses a single printf, so that reports from several threads
// do not interleave.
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

// Checks a rule. If it is broken, host code throws usage_error in every build, and a kernel prints
// it and traps in checked builds.
CUDASAFE_HOST_DEVICE constexpr void expect([[maybe_unused]] bool satisfied,
                                           [[maybe_unused]] const char* rule,
                                           [[maybe_unused]] fact first,
                                           [[maybe_unused]] fact second,
                                           [[maybe_unused]] source_line where = nowhere()) {
#ifndef __CUDA_ARCH__
  if (!satisfied) fail(rule, {first, second}, where);
#elif CUDASAFE_CHECKED
  if (!satisfied) trap(rule, first.name, first.number, second.name, second.number);
#endif
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
