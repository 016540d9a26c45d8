// Chooses how long a sanitized thread waits before an element.
//
// A race is seen when two threads are at one element at the same time. Two that reach it at the
// same step must therefore stay about level, while a writer whose reader comes later must fall
// behind. So all warps wait for similar times, and a few wait far longer. Waits are long where that
// costs least: in small grids, and early in a launch. The choices affect only what is found.
//
// Nothing here or in watchpoint.hpp may use a shuffle or a match. Lanes that have slept apart merge
// again at any point, with different ideas of which are active, and would then hang in it.
#pragma once

#include <cudasafe/core/detail/thread_index.hpp>
#include <cudasafe/core/detail/watch_tables.hpp>
#include <cudasafe/detail/ptx/sanitizer.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

__device__ __forceinline__ std::uint32_t scramble(std::uint32_t bits) {
  bits *= 0x9E3779B1;
  bits = (bits ^ bits >> 15) * 0x85EBCA77;
  return bits ^ bits >> 13;
}

__device__ __forceinline__ std::uint32_t cycles() { return static_cast<std::uint32_t>(clock64()); }

__device__ __forceinline__ std::uint64_t block_in_grid() {
  return blockIdx.x + std::uint64_t{gridDim.x} * (blockIdx.y + gridDim.y * blockIdx.z);
}

inline constexpr std::uint32_t microsecond = 1750;  // in cycles, roughly

// Differs between most warps, in its low bits too.
__device__ __forceinline__ std::uint32_t this_warp() {
  return static_cast<std::uint32_t>(block_in_grid()) * 37 + thread_in_block() / warp_threads;
}

// One word of `watch_tables::visits`: the launch, when and by which warp it first reached the site,
// and how often it has.
class site_visits {
 public:
  __device__ explicit site_visits(unsigned long long word) : word_(word) {}
  __device__ site_visits(std::uint32_t launch, std::uint32_t now, bool is_thorough)
      : word_(std::uint64_t{launch << 16 | (now >> time_shift & 0xFFFF)} << 32 |
              (is_thorough ? thorough_bit : 0) | this_warp() % 128 << 24) {}

  [[nodiscard]] __device__ unsigned long long word() const { return word_; }
  [[nodiscard]] __device__ std::uint32_t count() const { return word_ & 0xFFFFFF; }
  [[nodiscard]] __device__ bool began_with_this_warp() const {
    return (word_ >> 24) % 128 == this_warp() % 128;
  }
  [[nodiscard]] __device__ bool is_thorough() const { return (word_ & thorough_bit) != 0; }

  // Another warp may have read the clock after `now`.
  [[nodiscard]] __device__ std::uint32_t age(std::uint32_t now) const {
    const auto start = static_cast<std::uint32_t>(word_ >> 32);
    const std::uint32_t units = ((now >> time_shift) - start + 4) & 0xFFFF;
    return (units < 4 ? 0 : units - 4) << time_shift;
  }

  // The replays of a graph's node have one launch number, so a count also expires.
  [[nodiscard]] __device__ bool belongs_to(std::uint32_t launch, std::uint32_t now) const {
    return word_ >> 48 == (launch & 0xFFFF) && age(now) < 20'000 * microsecond;
  }

  [[nodiscard]] __device__ bool is_hot(std::uint32_t launch, std::uint32_t now) const {
    return count() >= 512 && belongs_to(launch, now);
  }

 private:
  static constexpr int time_shift = 14;
  static constexpr std::uint32_t thorough_bit = 1U << 31;

  unsigned long long word_;
};

// Counts a warp's visit. After a site's first launches, only one in 16 gets long waits, so that a
// loop of small kernels stays usable.
__device__ __forceinline__ site_visits count_visit(unsigned long long& word, unsigned& launches,
                                                   std::uint32_t launch) {
  site_visits seen(*static_cast<volatile unsigned long long*>(&word));
  while (!seen.belongs_to(launch, cycles())) {
    const unsigned earlier = *static_cast<volatile unsigned*>(&launches);
    const site_visits first(launch, cycles(), earlier < 128 || earlier % 16 == 0);
    const unsigned long long found = atomicCAS(&word, seen.word(), first.word());
    if (found == seen.word()) atomicAdd(&launches, 1);
    seen = found == seen.word() ? first : site_visits(found);
  }
  if (static_cast<int>(lane()) + 1 == __ffs(static_cast<int>(__activemask()))) atomicAdd(&word, 1);
  return seen;
}

// What is known of a warp's visit while the site is new in a launch.
struct early_visit {
  std::uint32_t usual;   // the wait that suits the grid's size
  std::uint32_t chance;  // random bits, which the warp's lanes share
  bool is_first;         // no other warp on the multiprocessor has been here
  bool is_alone;         // it has only a lane or two, as under `if (threadIdx.x == 0)`
  bool waits_for_last;
  bool reads_global;
  bool is_shared;

  [[nodiscard]] __device__ bool is_small_grid() const { return usual >= 64 * microsecond; }
  [[nodiscard]] __device__ bool in_late_half() const { return scramble(chance + lane()) % 2 == 0; }

  // A warp that lags misses the races of its later steps, which in global memory are often the only
  // ones. In shared memory, a barrier soon lets it catch up.
  [[nodiscard]] __device__ bool lags() const {
    if (reads_global) return chance % 256 == 0;
    if (waits_for_last || (is_first && is_alone)) return true;
    if (!is_shared) return chance % 64 == 0;
    return (is_first || chance % 4 == 0) && (threads_in_block() > 64 || in_late_half());
  }

  // The block that gathers the others' results is usually the first or the last, so those lag
  // least.
  [[nodiscard]] __device__ std::uint32_t lag() const {
    const std::uint32_t least =
        ::max(6 * usual, (is_first || waits_for_last ? 200 : 32) * microsecond);
    const bool is_inner = blockIdx.x != 0 && blockIdx.x + 1 != gridDim.x;
    const std::uint32_t extra = least / 128 * (chance >> 26);
    return is_inner && is_small_grid() && !is_shared ? 3 * least + 4 * extra : least + extra;
  }

  [[nodiscard]] __device__ std::uint32_t wait() const {
    if (lags()) return lag();
    const std::uint32_t least = reads_global ? ::min(usual, 3 * microsecond) : usual;
    // Lanes that wait for different times run apart, which shows races within a warp.
    const bool splits = (chance >> 8) % (is_small_grid() ? (is_shared ? 1 : 2) : 16) == 0;
    return least + least / 128 * (chance >> 26) + (splits && in_late_half() ? least / 2 : 0);
  }
};

__device__ __forceinline__ std::uint32_t this_launch() {
  return static_cast<std::uint32_t>(ptx::grid_id());
}

__device__ __forceinline__ std::uint32_t this_processor() {
  return ptx::multiprocessor_id() % watch_tables::most_multiprocessors;
}

__device__ __forceinline__ unsigned long long& visits_of(watch_tables& tables,
                                                         std::uint32_t site_hash) {
  return tables
      .visits[this_processor()][(site_hash + this_launch() * 97) % watch_tables::counter_count];
}

// Once a site is hot it is watched for an eighth of the time, by all of a block's warps together.
__device__ __forceinline__ bool is_watched_now(watch_tables& tables, std::uint32_t site_hash) {
  const std::uint32_t now = cycles();
  return (now >> 16) % 8 == 0 ||
         !site_visits(ptx::load_cached(&visits_of(tables, site_hash))).is_hot(this_launch(), now);
}

// Counts the visit unless the site is hot, and returns what was known of the site before.
__device__ __forceinline__ site_visits visit_site(watch_tables& tables, std::uint32_t site_hash) {
  unsigned long long& word = visits_of(tables, site_hash);
  if (site_visits(ptx::load_cached(&word)).is_hot(this_launch(), cycles())) return site_visits(0);
  unsigned& launches = tables.launches[this_processor()][site_hash % watch_tables::counter_count];
  return count_visit(word, launches, this_launch());
}

inline constexpr std::uint32_t shortest_wait = 3 * microsecond / 2;

__device__ __forceinline__ float threads_in_grid() {
  return static_cast<float>(gridDim.x) * static_cast<float>(gridDim.y * gridDim.z) *
         static_cast<float>(threads_in_block());
}

// The wait that suits the grid's size.
__device__ __forceinline__ std::uint32_t usual_wait() {
  const float share = __fdividef(0x1p23F * microsecond, threads_in_grid());
  return static_cast<std::uint32_t>(fminf(fmaxf(share, shortest_wait), 64 * microsecond));
}

__device__ __forceinline__ std::uint32_t cycles_to_wait(site_visits visits, std::uint32_t usual,
                                                        std::uint32_t chance, bool is_alone,
                                                        bool reads_global, bool is_shared) {
  const std::uint32_t age = visits.age(cycles());
  if (visits.is_thorough() && age < (usual >= 64 * microsecond ? 24 * usual : 200 * microsecond)) {
    // Mistakes at the ends of a range are common, so a large grid's first warp waits for its last.
    const bool waits_for_last = this_warp() == 0 && threads_in_grid() > 0x1p17F;
    const bool is_first = visits.began_with_this_warp() && age < usual / 2 + 20 * microsecond;
    return early_visit{usual, chance, is_first, is_alone, waits_for_last, reads_global, is_shared}
        .wait();
  }
  const std::uint32_t least = reads_global ? shortest_wait / 8 : shortest_wait;
  return least + least / 64 * (chance >> 26);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
