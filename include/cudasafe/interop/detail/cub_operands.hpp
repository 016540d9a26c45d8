// Checks the ranges and functors that an algorithm is given.
#pragma once

#include <cuda/std/concepts>
#include <cuda/std/functional>
#include <cudasafe/interop/cub/scratch.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class Function>
concept extended_lambda =
#if defined(__NVCC__) && defined(__CUDACC_EXTENDED_LAMBDA__)
    __nv_is_extended_device_lambda_closure_type(Function) ||
    __nv_is_extended_host_device_lambda_closure_type(Function);
#else
    false;
#endif

template <class Function>
concept functor = std::copy_constructible<Function> || trusted_value<Function>;

// What `enqueue` hands on.
template <functor Function>
using plain_functor = decltype(plain_form<Function>())::type;

// A functor as an argument of `enqueue`, which checks it and keeps its views.
template <functor Function>
decltype(auto) functor_argument(const Function& function) {
  if constexpr (extended_lambda<Function>) {
#ifdef __CUDA_ARCH__
    // Only here is a lambda its real type: the host sees nvcc's stand-in for it.
    static_assert(std::is_empty_v<Function>,
                  "cudasafe: captures cannot be checked or kept alive; use a struct with members");
#endif
    return trusted<Function>{function, {}};
  } else {
    return function;
  }
}

// States the types, since the host cannot see what a device lambda returns, and CUB would otherwise
// accumulate in the input's type. Not `__host__` too: nvcc would then only warn of a host functor,
// and leave its call out of the kernel.
// `Checked` keeps the linker from merging CUB's kernels of checked and unchecked files.
template <element Result, element Operand, std::copy_constructible Function,
          bool Checked = CUDASAFE_CHECKED>
struct typed_functor {
  Function function;

  // Under clang, std::convertible_to is false in device code.
  template <cuda::std::convertible_to<Operand>... Values>
  __device__ Result operator()([[maybe_unused]] const Values&... values) const {
#ifdef __CUDA_ARCH__
    Function copy = function;  // its call operator may not be const
    return static_cast<Result>(copy(static_cast<Operand>(values)...));
#else
    __builtin_unreachable();
#endif
  }
};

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

// CUB has faster code for a plain sum, if it can see one.
template <element In, element Out, std::copy_constructible Function>
CUDASAFE_PER_FILE auto combiner(const Function& function) {
  if constexpr (std::is_same_v<Function, cuda::std::plus<>> && std::is_same_v<In, Out> &&
                std::is_arithmetic_v<Out> && sizeof(Out) >= sizeof(int)) {
    return function;
  } else {
    return typed_functor<Out, Out, Function>{function};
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
