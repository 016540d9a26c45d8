// The members that a warp and a block derive from their own `reduce`, `scan`, `count` and `size`.
#pragma once

#include <cmath>
#include <cuda/std/functional>
#include <cudasafe/core/grid_indices.hpp>
#include <cudasafe/detail/arguments/inspect.hpp>
#include <cudasafe/kernel/detail/half_math.hpp>
#include <cudasafe/kernel/detail/meeting.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// These concepts use traits, because clang finds the standard concepts false in device code, and
// then remembers that for host code too.

// A value that threads can pass to each other as bytes.
template <class T>
concept exchangeable = std::is_default_constructible_v<T> && std::is_copy_assignable_v<T> &&
                       (copies_as_bytes<T> || plain_number<T>);

template <class T>
concept device_function = std::is_copy_constructible_v<T>;

// A pair of halves is less than another only if both halves are, which is no order.
template <class T>
concept ordered = exchangeable<T> && !one_of<T, __half2, __nv_bfloat162>;

// As with `+`, a bool or a short integer is added as an int.
template <class T>
using summed = std::conditional_t<std::is_integral_v<T> && sizeof(T) < sizeof(int), int, T>;

template <exchangeable T>
__device__ bool is_nan([[maybe_unused]] const T& value) {
  if constexpr (one_of<T, __half, __nv_bfloat16>)
    return __hisnan(value);
  else if constexpr (one_of<typename cuda_equivalent<T>::type, __half, __nv_bfloat16>)
    return isnan(static_cast<float>(value));
  else
    return false;
}

template <exchangeable T>
__device__ bool is_less(const T& a, const T& b) {
  if constexpr (std::is_same_v<T, __half>)
    return __hlt(a, b);
  else
    return a < b;
}

// cuda::minimum and cuda::maximum take two instructions for floating point, and their result for a
// NaN depends on the order.
struct smaller_of {
  template <exchangeable T>
  __device__ T operator()(const T& a, const T& b) const {
    if constexpr (std::floating_point<T>)
      return fmin(a, b);
    else
      return is_less(b, a) || is_nan(a) ? b : a;
  }
};
struct greater_of {
  template <exchangeable T>
  __device__ T operator()(const T& a, const T& b) const {
    if constexpr (std::floating_point<T>)
      return fmax(a, b);
    else
      return is_less(a, b) || is_nan(a) ? b : a;
  }
};

// A strided_range whose loop needs only 32-bit tests. Counting down cannot overflow.
struct short_strided_range {
  strided_range indices;
  int remaining;

  [[nodiscard]] __device__ short_strided_range begin() const { return *this; }
  [[nodiscard]] __device__ static range_end end() { return {}; }
  __device__ index64 operator*() const {
#if CUDASAFE_CHECKED && !defined(__clang__)
    // This lets nvcc drop the checks on subscripts by the index. clang refuses calls here.
    __builtin_assume(indices.at.value() >= 0 && indices.at.value() < indices.limit.value());
#endif
    return *indices;
  }
  __device__ void operator++() {
    ++indices;
    remaining -= static_cast<int>(indices.step.value());
  }
  __device__ bool operator!=(range_end /*end*/) const { return remaining > 0; }
};

template <class Group>
class collectives {
 public:
  /// The sum of all threads' values. That of bools or short integers is an `int`.
  template <exchangeable T>
  [[nodiscard]] __device__ __forceinline__ summed<T> sum(T value, meeting_point point = {}) const {
    return self().reduce(static_cast<summed<T>>(value), sum_of<summed<T>>{}, point);
  }
  /// The least of all threads' values. Like `fmin`, it ignores a NaN.
  template <ordered T>
  [[nodiscard]] __device__ __forceinline__ T min(T value, meeting_point point = {}) const {
    return self().reduce(value, smaller_of{}, point);
  }
  /// The greatest of all threads' values. Like `fmax`, it ignores a NaN.
  template <ordered T>
  [[nodiscard]] __device__ __forceinline__ T max(T value, meeting_point point = {}) const {
    return self().reduce(value, greater_of{}, point);
  }

  /// A `scan` that adds.
  template <exchangeable T>
  [[nodiscard]] __device__ __forceinline__ auto prefix_sum(T value,
                                                           meeting_point point = {}) const {
    return self().scan(static_cast<summed<T>>(value), sum_of<summed<T>>{}, summed<T>{}, point);
  }

  /// Whether `condition` holds in any thread.
  [[nodiscard]] __device__ __forceinline__ bool any(bool condition,
                                                    meeting_point point = {}) const {
    return self().count(condition, point) != 0;
  }
  /// Whether `condition` holds in every thread.
  [[nodiscard]] __device__ __forceinline__ bool all(bool condition,
                                                    meeting_point point = {}) const {
    return self().count(condition, point) == self().size();
  }

  /// This thread's indices when all the group's threads visit those below `count` between them.
  [[nodiscard]] __device__ strided_range stride(index64 count) const {
    return {self().thread_rank(), self().size(), count};
  }
  /// The same for an `int`, with a cheaper loop. The indices are still `index64`.
  template <std::same_as<int> Count>
  [[nodiscard]] __device__ short_strided_range stride(Count count) const {
    return {stride(index64{count}), (count > 0 ? count : 0) - self().thread_rank()};
  }

 private:
  friend Group;
  collectives() = default;

  [[nodiscard]] __device__ const Group& self() const { return static_cast<const Group&>(*this); }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
