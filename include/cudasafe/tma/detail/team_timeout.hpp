// Gives a named barrier, which the hardware waits on for ever, a time limit in checked builds.
#pragma once

#include <cstdint>
#include <cudasafe/core/detail/thread_index.hpp>
#include <cudasafe/core/detail/timeout.hpp>
#include <cudasafe/detail/ptx/sync.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Each warp posts the barrier's number, and enters the real barrier only once the whole team has.
//
// The notices take four bits for each warp, since a kernel may have only 16 bytes to spare. Nothing
// initializes them. Leftover bits can make an absent warp look present, which misses a hang, but
// cannot hide a warp that has arrived.
__device__ inline void sync_named_or_time_out(std::uint32_t barrier, std::uint32_t first_thread,
                                              std::uint32_t threads) {
  constexpr std::uint32_t warps_in_word = 8;
  __shared__ std::uint32_t notices[32 / warps_in_word];
  const auto word_of = [&](std::uint32_t warp) { return &notices[warp / warps_in_word]; };
  const auto shift_of = [](std::uint32_t warp) { return warp % warps_in_word * 4; };
  const std::uint32_t own = thread_in_block() / warp_threads;

  __syncwarp();
  if (lane() == 0) {
    atomicAnd(word_of(own), ~(15U << shift_of(own)));
    atomicOr(word_of(own), barrier << shift_of(own));
  }
  // Each lane watches one of the team's warps.
  const std::uint32_t watched = first_thread / warp_threads + lane();
  const bool watches = lane() < threads / warp_threads;
  spin_until(
      [&] {
        return __all_sync(all_lanes,
                          !watches || (atomicOr(word_of(watched), 0) >> shift_of(watched) & 15) ==
                                          barrier) != 0;
      },
      "part of a team never reached its barrier", {"first warp", first_thread / warp_threads});
  ptx::sync_named(barrier, threads);
  if (lane() == 0) atomicAnd(word_of(own), ~(15U << shift_of(own)));
  // Otherwise a fast warp could take a slow one's old notice for its next arrival.
  ptx::sync_named(barrier, threads);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
