#pragma once

#include <cstdint>
#include <cudasafe/core/narrow.hpp>
#include <cudasafe/detail/ptx/sync.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

inline constexpr std::uint32_t warp_threads = 32;
inline constexpr std::uint32_t all_lanes = ~0U;

__device__ inline std::uint32_t thread_in_block() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}
__device__ inline std::uint32_t threads_in_block() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ inline std::uint32_t lane() { return thread_in_block() % warp_threads; }

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// The calling thread's warp in its block.
[[nodiscard]] __device__ inline int warp_index() {
  return static_cast<int>(detail::thread_in_block() / detail::warp_threads);
}

/// Threads of one block that work on a tile together, with a named barrier of their own. Teams that
/// are in use at the same time must be the same, share no warp, or be given different barriers.
class team {
 public:
  /// The whole block.
  __device__ team() : first_(0), size_(detail::threads_in_block()), barrier_(0) {}

  /// `count` whole warps, from warp `first`.
  [[nodiscard]] __device__ static team warps(int first, int count) {
    const auto start = static_cast<std::uint32_t>(first);
    const auto size = static_cast<std::uint32_t>(count) * detail::warp_threads;
    detail::expect(first >= 0 && count > 0 && (first < 30 || count == 1) &&
                       start * detail::warp_threads + size <= detail::threads_in_block(),
                   "a team's warps must lie in the block, and several must start below warp 30",
                   {"first", first}, {"count", count});
    // Barrier 0 is the block's. Disjoint teams of two or more warps differ in start / 2.
    return {start * detail::warp_threads, size, 1 + start / 2};
  }

  /// The same with named barrier `barrier`, from 1 to 15, for a team that overlaps another. The
  /// form above takes number `1 + first / 2`.
  [[nodiscard]] __device__ static team warps(int first, int count, int barrier) {
    detail::expect(barrier >= 1 && barrier <= 15, "a named barrier's number is from 1 to 15",
                   {"barrier", barrier}, {"first", first});
    team numbered = warps(first, count);
    numbered.barrier_ = static_cast<std::uint32_t>(barrier);
    return numbered;
  }

  /// The number of threads.
  [[nodiscard]] __device__ int size() const { return static_cast<int>(size_); }
  /// The calling thread's number in the team.
  [[nodiscard]] __device__ int thread_rank() const {
    return static_cast<int>(detail::thread_in_block() - first_);
  }

  /// Runs `action` in one of the team's threads, always the same. The whole team calls it.
  template <class Action>
  __device__ __forceinline__ void in_one_thread(Action&& action) const {
    if (detail::thread_in_block() - first_ >= detail::warp_threads) return;
    if (detail::ptx::elect()) action();
  }

  /// Waits for all of the team's threads.
  __device__ void sync() const {
    detail::expect(0 <= thread_rank() && thread_rank() < size(), "the thread is not in the team",
                   {"rank", thread_rank()}, {"size", size()});
    if (barrier_ == 0) {
      // Warps that have exited count as arrived, and one of them may be the one that should act.
      const int present = CUDASAFE_CHECKED ? __syncthreads_count(1) : (__syncthreads(), size());
      detail::expect(present == size(), "part of the block has left; name the team that remains",
                     {"threads", present}, {"block", size()});
    } else if (size_ == detail::warp_threads) {
      __syncwarp();
    } else {
      detail::ptx::sync_named(barrier_, size_);
    }
  }

 private:
  __device__ team(std::uint32_t first, std::uint32_t size, std::uint32_t barrier)
      : first_(first), size_(size), barrier_(barrier) {}

  std::uint32_t first_;
  std::uint32_t size_;
  std::uint32_t barrier_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
