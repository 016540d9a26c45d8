// Collectives over the threads of a block, and the kernel parameter that fixes its size.
#pragma once

#include <cudasafe/kernel/warp.hpp>
#include <cudasafe/launch/detail/launch_traits.hpp>
#include <cudasafe/memory/fill.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// One value for each warp. All collectives on values of one size share it, so each ends with a
// barrier.
template <std::size_t Size, std::size_t Alignment>
__device__ __forceinline__ void* warp_slots() {
  __shared__ raw_element<Size * 32, (Alignment > 16 ? Alignment : 16)> slots;
  return &slots;
}

}  // namespace detail

/// The calling thread's block, of `X` by `Y` by `Z` threads. As a kernel parameter it takes no
/// argument: the launch gives the kernel that block size, or throws if its config names another.
///
/// Every thread of the block must make each collective call, and every thread gets its result.
/// Checked builds trap if some have left, or are at another call. Each collective is also a
/// barrier.
///
/// ```cpp
/// static __global__ void softmax(cs::block_of<256> block, int columns, input in,
/// ```
template <int X, int Y = 1, int Z = 1>
class block_of : public detail::collectives<block_of<X, Y, Z>> {
  static constexpr bool is_fixed = X != 0;
  static_assert(X >= 0 && Y >= 1 && Z >= 1 && Z <= 64 && X * Y * Z <= 1024,
                "cudasafe: a block has 1 to 1024 threads, and at most 64 along z");
  static constexpr int lanes = detail::warp_threads;

 public:
  /// Refers to the calling thread's block. Only an `any_block` can be made in a kernel.
  CUDASAFE_HOST_DEVICE block_of()
    requires(!is_fixed)
  {}

  /// The number of threads.
  [[nodiscard]] __device__ static constexpr int size() {
    if constexpr (is_fixed) {
      return X * Y * Z;
    } else {
      return static_cast<int>(detail::threads_in_block());
    }
  }

  /// The calling thread's index among all of the block's. `x` varies fastest.
  [[nodiscard]] __device__ int thread_rank() const {
    if constexpr (is_fixed) {
#ifndef __clang__
      // This lets nvcc drop the checks on subscripts by threadIdx. In clang, those are calls.
      __builtin_assume(threadIdx.x < X && threadIdx.y < Y && threadIdx.z < Z);
#endif
      return static_cast<int>(threadIdx.x +
                              X * ((Y > 1 ? threadIdx.y : 0) + (Z > 1 ? Y * threadIdx.z : 0)));
    } else {
      return static_cast<int>(detail::thread_in_block());
    }
  }

  /// The number of warps, of which the last may be partial.
  [[nodiscard]] __device__ static constexpr int warp_count() {
    return (size() + lanes - 1) / lanes;
  }

  /// The calling thread's warp.
  [[nodiscard]] __device__ warp_group warp() const {
    const auto rank = static_cast<unsigned>(thread_rank());
    const int index = static_cast<int>(rank / lanes);
    const int in_last = size() % lanes;
    return detail::access::make<warp_group>(
        index, static_cast<int>(rank % lanes),
        in_last != 0 && index == size() / lanes ? in_last : int{lanes});
  }

  /// A barrier, which also orders the threads' memory accesses.
  __device__ __forceinline__ void sync(detail::meeting_point point = {}) const {
    open(point);
    if constexpr (CUDASAFE_CHECKED) close(point);
  }

  /// Combines all threads' values, in the order of their ranks. The result has the same bits in
  /// every thread and on every run.
  ///
  /// @pre `combine` is associative.
  template <detail::exchangeable T, detail::device_function Combine>
  [[nodiscard]] __device__ __forceinline__ T reduce(T value, Combine combine,
                                                    detail::meeting_point point = {}) const {
    const warp_group own = warp();
    detail::expect_whole_warp(static_cast<std::uint32_t>(own.size()), point);
    T* const slots = slots_of<T>();
    value = detail::reduce_to_first_lane(value, combine, own.size());
    if (own.thread_rank() == 0) slots[own.index()] = value;
    open(point);
    // A few values are quicker in a loop, and a partial warp has too few lanes to hold them all.
    if (warp_count() <= 8 || size() % lanes != 0) {
      value = slots[0];
      for (int i = 1; i < warp_count(); ++i) value = combine(value, slots[i]);
    } else {
      if (own.thread_rank() < warp_count()) value = slots[own.thread_rank()];
      value = own.broadcast(detail::reduce_to_first_lane(value, combine, warp_count()), 0, point);
    }
    close(point);
    return value;
  }

  /// Combines the values up to each thread, in the order of their ranks.
  ///
  /// @pre `combine` is associative, and leaves a value unchanged by `identity`.
  template <detail::exchangeable T, detail::device_function Combine>
  [[nodiscard]] __device__ __forceinline__ scan_result<T> scan(
      T value, Combine combine, std::type_identity_t<T> identity,
      detail::meeting_point point = {}) const {
    const warp_group own = warp();
    T* const slots = slots_of<T>();
    const scan_result<T> within = own.scan(value, combine, identity, point);
    if (own.thread_rank() == 0) slots[own.index()] = within.total;
    open(point);
    T before = identity;
    T total = slots[0];
    for (int i = 1; i < warp_count(); ++i) {
      if (i == own.index()) before = total;
      total = combine(total, slots[i]);
    }
    close(point);
    return {static_cast<T>(combine(before, within.exclusive)),
            static_cast<T>(combine(before, within.inclusive)), total};
  }

  /// The value of the thread with rank `source`.
  ///
  /// @pre `source` is the same in all threads, and `0 <= source < size()`.
  template <detail::exchangeable T>
  [[nodiscard]] __device__ __forceinline__ T broadcast(T value, int source = 0,
                                                       detail::meeting_point point = {}) const {
    detail::expect(0 <= source && source < size(),
                   "a broadcast's source is not a thread of the group", {"source", source},
                   {"threads", size()}, point.site);
    T* const slots = slots_of<T>();
    if (thread_rank() == source) slots[0] = value;
    open(point);
    value = slots[0];
    close(point);
    return value;
  }

  /// The number of threads in which `condition` holds.
  [[nodiscard]] __device__ __forceinline__ int count(
      bool condition, [[maybe_unused]] detail::meeting_point point = {}) const {
    if constexpr (CUDASAFE_CHECKED) sync(point);
    return __syncthreads_count(condition);
  }

 private:
  friend struct detail::launch_traits<block_of>;

  explicit block_of(detail::no_argument /*from_launch*/) {}

  __device__ __forceinline__ void open(detail::meeting_point point) const {
    detail::sync_block(detail::barrier_role::opening, size(), thread_rank(), point);
  }
  __device__ __forceinline__ void close(detail::meeting_point point) const {
    detail::sync_block(detail::barrier_role::closing, size(), thread_rank(), point);
  }

  template <detail::exchangeable T>
  [[nodiscard]] __device__ __forceinline__ static T* slots_of() {
    return static_cast<T*>(detail::warp_slots<sizeof(T), alignof(T)>());
  }
};

/// The calling thread's block, of whatever size and shape it was launched with. Declare one in the
/// kernel, or as a parameter.
using any_block = block_of<0>;

namespace detail {

template <int X, int Y, int Z>
struct launch_traits<block_of<X, Y, Z>> {
  using takes = no_argument;

  static block_of<X, Y, Z> make(no_argument none, conversion_context& context,
                                launch_shape& shape) {
    if constexpr (X != 0) shape.require_block(size3{X, Y, Z}, context.where);
    return block_of<X, Y, Z>(none);
  }
};

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
