// Lists the class types that are plain numbers, and so cannot contain a pointer.
#pragma once

#include <cudasafe/core/index64.hpp>
#include <type_traits>

// These are only declared, because their headers are slow to compile.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;
struct __nv_fp8_e4m3;
struct __nv_fp8x2_e4m3;
struct __nv_fp8x4_e4m3;
struct __nv_fp8_e5m2;
struct __nv_fp8x2_e5m2;
struct __nv_fp8x4_e5m2;
struct __nv_fp8_e8m0;
struct __nv_fp8x2_e8m0;
struct __nv_fp8x4_e8m0;
struct __nv_fp6_e2m3;
struct __nv_fp6x2_e2m3;
struct __nv_fp6x4_e2m3;
struct __nv_fp6_e3m2;
struct __nv_fp6x2_e3m2;
struct __nv_fp6x4_e3m2;
struct __nv_fp4_e2m1;
struct __nv_fp4x2_e2m1;
struct __nv_fp4x4_e2m1;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T, class... Choices>
concept one_of = (std::is_same_v<T, Choices> || ...);

template <class T>
concept plain_number =
    one_of<T, index64, dim3, __half, __half2, __nv_bfloat16, __nv_bfloat162, __nv_fp8_e4m3,
           __nv_fp8x2_e4m3, __nv_fp8x4_e4m3, __nv_fp8_e5m2, __nv_fp8x2_e5m2, __nv_fp8x4_e5m2,
           __nv_fp8_e8m0, __nv_fp8x2_e8m0, __nv_fp8x4_e8m0, __nv_fp6_e2m3, __nv_fp6x2_e2m3,
           __nv_fp6x4_e2m3, __nv_fp6_e3m2, __nv_fp6x2_e3m2, __nv_fp6x4_e3m2, __nv_fp4_e2m1,
           __nv_fp4x2_e2m1, __nv_fp4x4_e2m1>;

// CUDA's type with the same bits as another library's number, such as `__half` for `at::Half`.
template <class T>
struct cuda_equivalent : std::type_identity<T> {};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
