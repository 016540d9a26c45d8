// Chooses how long a sanitized thread waits before an element.
//
// A race is seen when two threads are at one element at the same time. Two that reach it at the
// same step must therefore stay about level, while a writer whose reader comes later must fall
// behind. So all warps wait for similar times, and a few wait far longer. Waits are long where that
// costs least: in small grids, and early in a launch. The choices affect only what is found.
#pragma once

#include <cudasafe/core/detail/thread_index.hpp>
#include <cudasafe/core/detail/watch_tables.hpp>
#include <cudasafe/detail/ptx/identity.hpp>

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

// One word of `watch_tables::visits`: the launch, when it first reached the site, and how often.
class site_visits {
 public:
  __device__ explicit site_visits(unsigned long long word) : word_(word) {}
  __device__ site_visits(std::uint32_t launch, std::uint32_t now, bool is_thorough)
      : word_(std::uint64_t{launch << 16 | (now >> time_shift & 0xFFFF)} << 32 |
              (is_thorough ? thorough_bit : 0) | 1) {}

  [[nodiscard]] __device__ unsigned long long word() const { return word_; }
  [[nodiscard]] __device__ std::uint32_t count() const { return word_ & (thorough_bit - 1); }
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

 private:
  static constexpr int time_shift = 14;
  static constexpr std::uint32_t thorough_bit = 1U << 31;

  unsigned long long word_;
};

// Counts a warp's visit. After a site's first launches, only one in 16 gets long waits, so that a
// loop of small kernels stays usable.
__device__ __forceinline__ site_visits count_visit(unsigned long long& word, unsigned& launches,
                                                   site_visits seen, std::uint32_t launch,
                                                   std::uint32_t now) {
  while (!seen.belongs_to(launch, now)) {
    const unsigned earlier = __ldcg(&launches);
    const site_visits first(launch, now, earlier < 128 || earlier % 16 == 0);
    const unsigned long long found = atomicCAS(&word, seen.word(), first.word());
    if (found == seen.word()) return atomicAdd(&launches, 1), first;
    seen = site_visits(found);
    now = cycles();
  }
  return site_visits(atomicAdd(&word, 1) + 1);
}

// The wait of a warp's lanes while a site is new in a launch.
__device__ __forceinline__ std::uint32_t early_wait(std::uint32_t usual, std::uint32_t chance,
                                                    bool is_first, bool is_alone, bool reads_global,
                                                    bool is_shared) {
  // A warp that lags misses the races of its later steps, which in global memory are often the only
  // ones. A barrier lets it catch up.
  const std::uint32_t one_in = is_shared ? 4 : (reads_global ? 256 : 64);
  if (chance % one_in == 0 || (!reads_global && (is_alone || (is_first && is_shared))))
    return ::max(6 * usual, (is_first ? 200 : 32) * microsecond);
  const std::uint32_t least = reads_global ? ::min(usual, 3 * microsecond) : usual;
  const bool is_small_grid = usual >= 64 * microsecond;
  // Lanes that wait for different times run apart, which shows races within a warp.
  const bool splits = (chance >> 8) % (is_small_grid ? 2 : 16) == 0;
  const bool is_late_lane = splits && scramble(chance + lane()) % 2 == 0;
  return least + least / 128 * (chance >> 26) + (is_late_lane ? least / 2 : 0);
}

// Returns the cycles to wait, or 0 if this access is not watched.
__device__ __forceinline__ std::uint32_t choose_wait(watch_tables& tables, std::uint32_t site_hash,
                                                     element_kind kind, bool is_shared) {
  constexpr std::uint32_t counters = watch_tables::counter_count;
  const std::uint32_t now = cycles();
  const auto launch = static_cast<std::uint32_t>(ptx::grid_id());
  const std::uint32_t processor = ptx::multiprocessor_id() % watch_tables::most_multiprocessors;
  unsigned long long& word = tables.visits[processor][(site_hash + launch * 97) % counters];
  site_visits visits(ptx::load_cached(&word));

  // Once a site is hot it is watched for a quarter of the time, by all of a block's warps together.
  constexpr std::uint32_t always_watched = 512;
  const bool is_hot = visits.belongs_to(launch, now) && visits.count() >= always_watched;
  if (is_hot && (now >> 16) % 4 != 0) return 0;

  const std::uint32_t lanes = __activemask();
  const int leader = __ffs(static_cast<int>(lanes)) - 1;
  if (!is_hot && static_cast<int>(lane()) == leader)
    visits =
        count_visit(word, tables.launches[processor][site_hash % counters], visits, launch, now);
  visits = site_visits(__shfl_sync(lanes, visits.word(), leader));
  const std::uint32_t warp =
      static_cast<std::uint32_t>(block_in_grid()) * 32 + thread_in_block() / warp_threads;
  const std::uint32_t chance = scramble(__shfl_sync(lanes, now, leader) + scramble(warp));

  const bool reads_global = kind.is_const && !is_shared;
  constexpr std::uint32_t shortest = 3 * microsecond / 2;
  const float threads = static_cast<float>(gridDim.x) * static_cast<float>(gridDim.y * gridDim.z) *
                        static_cast<float>(threads_in_block());
  const auto usual = static_cast<std::uint32_t>(
      fminf(fmaxf(__fdividef(0x1p23F * microsecond, threads), shortest), 64 * microsecond));
  if (!is_hot && visits.is_thorough() && visits.age(now) < ::max(4 * usual, 200 * microsecond)) {
    return early_wait(usual, chance, visits.count() == 1, __popc(lanes) <= 2, reads_global,
                      is_shared);
  }
  const std::uint32_t least = reads_global ? shortest / 8 : shortest;
  return least + least / 64 * (chance >> 26);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
