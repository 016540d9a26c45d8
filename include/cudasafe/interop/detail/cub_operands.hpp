// Checks and adapts the ranges and functors that are passed to the CUB algorithms.
#pragma once

#include <thrust/iterator/transform_iterator.h>

#include <cuda/std/concepts>
#include <cuda/std/functional>
#include <cudasafe/interop/cub/scratch.hpp>
#include <cudasafe/kernel/detail/half_math.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The functor's type after `enqueue` has removed any `unsafe::trust` wrapper.
template <functor Function>
using plain_functor = decltype(generic_parameter<Function>())::type;

// Wraps a functor to give it explicit operand and result types. The host cannot see a device
// lambda's return type, and CUB would otherwise accumulate in the input's type.
//
// The call operator is not `__host__ __device__`. If it were, nvcc would only warn about a
// host-only functor, and would leave its call out of the kernel.
//
// `Mode` stops the linker from merging CUB's kernels from files that were built differently.
template <element Result, element Operand, std::copy_constructible Function,
          int Mode = CUDASAFE_CHECKED + 2 * CUDASAFE_SANITIZE>
struct typed_functor {
  Function function;

  // Under clang, std::convertible_to is false in device code.
  template <cuda::std::convertible_to<Operand>... Values>
  __device__ Result operator()([[maybe_unused]] const Values&... values) const {
#ifdef __CUDA_ARCH__
    Function copy = function;  // Its call operator might not be const.
    return number_cast<Result>(copy(static_cast<Operand>(values)...));
#else
    __builtin_unreachable();
#endif
  }
};

// Rejects a result type that is smaller than the input's, or that is an integer for floating-point
// input. It checks only built-in arithmetic types, so not `__half`.
template <element In, element Out>
consteval bool require_wide_result() {
  using from = builtin_number<In>;
  using to = builtin_number<Out>;
  if constexpr (std::is_arithmetic_v<from> && std::is_arithmetic_v<to> &&
                !std::is_same_v<to, bool>) {
    static_assert(std::is_floating_point_v<from> == std::is_floating_point_v<to>
                      ? sizeof(to) >= sizeof(from)
                      : std::is_floating_point_v<to>,
                  "cudasafe: the elements would narrow to the result's type; use a wider result");
  }
  return true;
}

// Passes a plain sum unwrapped, because CUB has faster code for it.
template <element In, element Out, std::copy_constructible Function>
CUDASAFE_PER_FILE auto combiner(const Function& function) {
  if constexpr (std::is_same_v<Function, cuda::std::plus<>> && std::is_same_v<In, Out> &&
                std::is_arithmetic_v<Out> && sizeof(Out) >= sizeof(int)) {
    return function;
  } else if constexpr (std::is_same_v<Function, cuda::std::plus<>> &&
                       one_of<Out, __half, __half2>) {
    return typed_functor<Out, Out, half_sum>{};
  } else {
    return typed_functor<Out, Out, Function>{function};
  }
}

template <element To>
struct cast_to {
  template <element From>
  __device__ To operator()(const From& value) const {
    return number_cast<To>(value);
  }
};

// CUB would use the conversions of 16-bit floats, which may be turned off.
template <element Out, element In>
auto operands_for(const In* first) {
  if constexpr (!std::is_same_v<In, Out> &&
                (one_of<In, __half, __nv_bfloat16> || one_of<Out, __half, __nv_bfloat16>)) {
    return thrust::transform_iterator<cast_to<Out>, const In*, Out, Out>(first, {});
  } else {
    return first;
  }
}

template <gpu_range Range>
using value_of = std::remove_const_t<flat_element<Range>>;

template <gpu_range Range>
auto output_span(Range& range, source_line where) {
  static_assert(!std::is_const_v<flat_element<Range>>,
                "cudasafe: the algorithm writes to a const buffer or view; pass a writable one");
  return flat_span(range, where);
}

inline void require_length(index64 length, index64 needed, source_line where) {
  expect(length == needed, "a range has the wrong length for the algorithm; take a subspan",
         {"length", length}, {"needed", needed}, where);
}

inline void require_disjoint(const endpoint& a, const endpoint& b, source_line where) {
  expect(!overlap(a, b), "the algorithm's ranges overlap", {"first length", a.count},
         {"second length", b.count}, where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
