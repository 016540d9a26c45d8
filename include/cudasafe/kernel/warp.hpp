// Collectives over the threads of a warp, however many it has.
#pragma once

#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cudasafe/kernel/detail/collectives.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// What a scan gives each thread.
template <detail::exchangeable T>
struct scan_result {
  /// The combination of the values of the threads before this one, or the identity.
  T exclusive;
  /// The same, with this thread's value.
  T inclusive;
  /// The combination of all threads' values.
  T total;
};

namespace detail {

// Only lane 0 gets the result. The first `count` lanes contribute.
template <exchangeable T, device_function Combine>
__device__ __forceinline__ T reduce_to_first_lane(T value, Combine combine, int count) {
  // CUB keeps the order by testing the lane at each step, which these operations do not need.
  if constexpr (std::floating_point<T> && one_of<Combine, smaller_of, greater_of>) {
    if (count == warp_threads) {
      for (int distance = 1; distance < count; distance *= 2)
        value = combine(value, __shfl_xor_sync(all_lanes, value, distance));
      return value;
    }
  }
  typename cub::WarpReduce<T>::TempStorage unused;
  return count == warp_threads ? cub::WarpReduce<T>(unused).Reduce(value, combine)
                               : cub::WarpReduce<T>(unused).Reduce(value, combine, count);
}

}  // namespace detail

/// The calling thread's warp, from `block.warp()`. The last warp of a block may have fewer than 32
/// threads. Every thread of the warp must make each collective call, and every thread gets its
/// result. Checked builds trap if some have left, or are at another call.
///
/// ```cpp
/// const float total = block.warp().sum(value);
/// ```
class warp_group : public detail::collectives<warp_group> {
 public:
  /// The number of threads.
  [[nodiscard]] __device__ int size() const { return size_; }
  /// The calling thread's lane.
  [[nodiscard]] __device__ int thread_rank() const { return lane_; }
  /// The warp's index in its block.
  [[nodiscard]] __device__ int index() const { return index_; }

  /// A barrier, which also orders the threads' memory accesses.
  __device__ __forceinline__ void sync(detail::meeting_point point = {}) const {
    __syncwarp(meet(point));
  }

  /// Combines all threads' values, in the order of their ranks.
  ///
  /// @pre `combine` is associative.
  template <detail::exchangeable T, detail::device_function Combine>
  [[nodiscard]] __device__ __forceinline__ T reduce(T value, Combine combine,
                                                    detail::meeting_point point = {}) const {
    const std::uint32_t mask = meet(point);
    return cub::ShuffleIndex<detail::warp_threads>(
        detail::reduce_to_first_lane(value, combine, size_), 0, mask);
  }

  /// Combines the values up to each thread, in the order of their ranks.
  ///
  /// @pre `combine` is associative, and leaves a value unchanged by `identity`.
  template <detail::exchangeable T, detail::device_function Combine>
  [[nodiscard]] __device__ __forceinline__ scan_result<T> scan(
      T value, Combine combine, std::type_identity_t<T> identity,
      detail::meeting_point point = {}) const {
    const std::uint32_t mask = meet(point);
    typename cub::WarpScan<T>::TempStorage unused;
    T inclusive;
    cub::WarpScan<T>(unused).InclusiveScan(value, inclusive, combine);
    const T before = cub::ShuffleUp<detail::warp_threads>(inclusive, 1, 0, mask);
    return {lane_ == 0 ? identity : before, inclusive,
            cub::ShuffleIndex<detail::warp_threads>(inclusive, size_ - 1, mask)};
  }

  /// The value of the thread with rank `source`, which may differ from thread to thread.
  ///
  /// @pre `0 <= source < size()`.
  template <detail::exchangeable T>
  [[nodiscard]] __device__ __forceinline__ T broadcast(T value, int source = 0,
                                                       detail::meeting_point point = {}) const {
    detail::expect(0 <= source && source < size_,
                   "a broadcast's source is not a thread of the group", {"source", source},
                   {"threads", size_}, point.site);
    return cub::ShuffleIndex<detail::warp_threads>(value, source, meet(point));
  }

  /// A bit for each lane in which `condition` holds.
  [[nodiscard]] __device__ __forceinline__ std::uint32_t ballot(
      bool condition, detail::meeting_point point = {}) const {
    return __ballot_sync(meet(point), condition);
  }
  /// The number of threads in which `condition` holds.
  [[nodiscard]] __device__ __forceinline__ int count(bool condition,
                                                     detail::meeting_point point = {}) const {
    return __popc(ballot(condition, point));
  }

 private:
  friend struct detail::access;

  CUDASAFE_HOST_DEVICE warp_group(int index, int lane, int size)
      : index_(index), lane_(lane), size_(size) {}

  // Returns the mask of the warp's lanes.
  [[nodiscard]] __device__ __forceinline__ std::uint32_t meet(detail::meeting_point point) const {
    detail::expect_whole_warp(static_cast<std::uint32_t>(size_), point);
    return detail::first_lanes(static_cast<std::uint32_t>(size_));
  }

  int index_;
  int lane_;
  int size_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI
