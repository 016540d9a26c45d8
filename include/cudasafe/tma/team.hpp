// Groups of threads that load, use and store a tile together.
#pragma once

#include <cstdint>
#include <cudasafe/core/detail/access.hpp>
#include <cudasafe/core/detail/thread_index.hpp>
#include <cudasafe/core/narrow.hpp>
#include <cudasafe/detail/ptx/sync.hpp>
#include <cudasafe/tma/detail/team_timeout.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A team's operations without their checks, which are slow. A collective call checks its first
// synchronization, and then knows that the whole team is making the call.
struct present_team {
  std::uint32_t first;
  std::uint32_t size;
  std::uint32_t barrier;

  template <class Action>
  __device__ __forceinline__ void in_one_thread(Action&& action) const {
    // The shuffle tells ptxas that the warp stays together. Otherwise it keeps the state of the
    // enclosing loop in ordinary registers, and not in uniform ones.
    if (__shfl_sync(all_lanes, thread_in_block() - first, 0) != 0) return;
    if (ptx::elect()) action();
  }

  __device__ __forceinline__ void sync() const {
    if (barrier == 0) {
      __syncthreads();
    } else if (size == warp_threads) {
      __syncwarp();
    } else {
      ptx::sync_named(barrier, size);
    }
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Returns the index of the calling thread's warp within its block.
[[nodiscard]] __device__ inline int warp_index() {
  return static_cast<int>(detail::thread_in_block() / detail::warp_threads);
}

/// A group of threads in one block that work on a tile together, and synchronize on a named
/// barrier. Two different teams that are in use at the same time must either have no warp in
/// common, or be given different named barriers. Checked builds trap if they meet on one.
class team {
 public:
  /// Creates the team of all threads in the block.
  __device__ team() : inside_{0, detail::threads_in_block(), 0} {}

  /// Returns the team of `count` consecutive warps that starts at warp `first`. It uses named
  /// barrier `1 + first / 2`, or `__syncwarp` if it is a single warp.
  ///
  /// @pre The warps are whole warps of the block, and `first` is below 30 unless `count` is 1.
  ///   Checked builds trap otherwise.
  [[nodiscard]] __device__ static team warps(int first, int count) {
    const auto start = static_cast<std::uint32_t>(first);
    const auto size = static_cast<std::uint32_t>(count) * detail::warp_threads;
    detail::expect(first >= 0 && count > 0 && (first < 30 || count == 1) &&
                       start * detail::warp_threads + size <= detail::threads_in_block(),
                   "a team's warps must lie in the block, and several must start below warp 30",
                   {"first", first}, {"count", count});
    // __syncthreads uses barrier 0. Disjoint teams of two or more warps differ in start / 2.
    return {start * detail::warp_threads, size, 1 + start / 2};
  }

  /// Returns a team of warps that uses the named barrier `barrier`, from 1 to 15. Use it for a team
  /// that overlaps another.
  [[nodiscard]] __device__ static team warps(int first, int count, int barrier) {
    detail::expect(barrier >= 1 && barrier <= 15, "a named barrier's number is from 1 to 15",
                   {"barrier", barrier}, {"first", first});
    team numbered = warps(first, count);
    numbered.inside_.barrier = static_cast<std::uint32_t>(barrier);
    return numbered;
  }

  /// Returns the number of threads in the team.
  [[nodiscard]] __device__ int size() const { return static_cast<int>(inside_.size); }
  /// Returns the calling thread's index within the team.
  [[nodiscard]] __device__ int thread_rank() const {
    return static_cast<int>(detail::thread_in_block() - inside_.first);
  }

  /// Runs `action` in one elected thread of the team, which is the same thread on every call. The
  /// whole team must call it.
  template <class Action>
  __device__ __forceinline__ void in_one_thread(Action&& action) const {
    if constexpr (detail::waits_time_out) detail::gather_warp_or_time_out();
    inside_.in_one_thread(action);
  }

  /// Synchronizes the team's threads. Checked builds trap if the caller is not in the team, if
  /// the team is the whole block and some of its threads have exited, or if some of its threads do
  /// not arrive within `CUDASAFE_WAIT_SECONDS`.
  __device__ void sync() const {
    detail::expect(0 <= thread_rank() && thread_rank() < size(), "the thread is not in the team",
                   {"rank", thread_rank()}, {"size", size()});
    if constexpr (detail::waits_time_out) detail::gather_warp_or_time_out();
    if (CUDASAFE_CHECKED && inside_.barrier == 0) {
      // A warp that has exited counts as arrived, but it may hold the thread that should issue the
      // transfer. Checked builds therefore count the threads.
      const int present = __syncthreads_count(1);
      detail::expect(present == size(), "part of the block has left; name the team that remains",
                     {"threads", present}, {"block", size()});
    } else if (detail::waits_time_out && inside_.size != detail::warp_threads) {
      if constexpr (detail::waits_time_out)
        detail::sync_named_or_time_out(inside_.barrier, inside_.first, inside_.size);
    } else {
      inside_.sync();
    }
  }

 private:
  friend struct detail::access;

  __device__ team(std::uint32_t first, std::uint32_t size, std::uint32_t barrier)
      : inside_{first, size, barrier} {}

  detail::present_team inside_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
