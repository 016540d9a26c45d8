// The one function through which every view returns an element.
#pragma once

#include <cudasafe/core/detail/fault_record.hpp>

#if CUDASAFE_SANITIZE && defined(__CUDACC__)
#include <cudasafe/core/detail/watchpoint.hpp>
#endif

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The operand of a unary operator, with its place in the source. A member operator cannot learn
// that.
template <class View>
struct located {
  // With a check_site as the default argument, nvcc 13.0 crashes on a range-for over the view.
  CUDASAFE_HOST_DEVICE constexpr located(const View& operand, const char* file = __builtin_FILE(),
                                         int line = __builtin_LINE(),
                                         const char* function = __builtin_FUNCTION(),
                                         int column = CUDASAFE_COLUMN) noexcept
      : view(operand), site({}, file, line, function, column) {}

  View view;
  check_site site;
};

// Returns a subscript unchanged. In a sanitized kernel, the compiler can no longer tell that it is
// the same in each round of an outer loop. It would otherwise keep the arguments of every watch in
// an unrolled loop in registers, and leave too few for a large block.
template <class T>
CUDASAFE_HOST_DEVICE inline __attribute__((always_inline)) constexpr T unhoisted(T index) {
#if CUDASAFE_SANITIZE && defined(__CUDA_ARCH__)
  if constexpr (std::is_integral_v<T> && (sizeof(T) == 4 || sizeof(T) == 8)) {
    if (!__builtin_is_constant_evaluated()) return ptx::opaque(index);
  }
#endif
  return index;
}

// `index` is the element's position in its view.
template <class T>
CUDASAFE_HOST_DEVICE inline __attribute__((always_inline)) T& watched(
    T& element, [[maybe_unused]] std::int64_t index, [[maybe_unused]] check_site site) {
#if CUDASAFE_SANITIZE && defined(__CUDA_ARCH__)
  watch(element, index, site);
#endif
  return element;  // NOLINT(bugprone-return-const-ref-from-parameter): never a temporary
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
