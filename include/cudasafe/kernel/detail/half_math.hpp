// Arithmetic on `__half` and `__nv_bfloat16` without their operators and conversions, which
// PyTorch's extension builder turns off.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cuda/std/functional>
#include <cudasafe/detail/arguments/numbers.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class To, class From>
  requires std::is_copy_constructible_v<From>
__device__ To number_cast(const From& value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, __half>) {
    return number_cast<To>(__half2float(value));
  } else if constexpr (std::is_same_v<From, __nv_bfloat16>) {
    return number_cast<To>(__bfloat162float(value));
  } else if constexpr (std::is_same_v<To, __half> && std::is_arithmetic_v<From>) {
    if constexpr (std::is_same_v<From, float>) return __float2half(value);
    return __double2half(static_cast<double>(value));
  } else if constexpr (std::is_same_v<To, __nv_bfloat16> && std::is_arithmetic_v<From>) {
    if constexpr (std::is_same_v<From, float>) return __float2bfloat16(value);
    return __double2bfloat16(static_cast<double>(value));
  } else {
    return static_cast<To>(value);
  }
}

struct half_sum {
  __device__ __half operator()(__half a, __half b) const { return __hadd(a, b); }
  __device__ __half2 operator()(const __half2& a, const __half2& b) const { return __hadd2(a, b); }
};

// CUB has faster code for `plus`, so other types keep it.
template <class T>
using sum_of = std::conditional_t<one_of<T, __half, __half2>, half_sum, cuda::std::plus<T>>;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
