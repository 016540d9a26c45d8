// Gives a team's synchronization, which the hardware waits on for ever, a time limit in checked
// builds.
#pragma once

#include <cstdint>
#include <cudasafe/core/detail/thread_index.hpp>
#include <cudasafe/core/detail/timeout.hpp>
#include <cudasafe/detail/ptx/sync.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// For each running warp, the lanes that are waiting for the rest of it. This is in global memory
// because a kernel may have no shared memory to spare, and a warp that is together never uses it.
template <int = 0>
static __device__ std::uint32_t waiting_lanes[256 * 64];

// Waits for the calling thread's whole warp, which __syncwarp and elect would do for ever.
template <int Unused = 0>
__device__ __forceinline__ void gather_warp_or_time_out() {
  const std::uint32_t from_own_warp = threads_in_block() - (thread_in_block() - lane());
  const std::uint32_t lanes = from_own_warp >= warp_threads ? all_lanes : (1U << from_own_warp) - 1;
  if (__activemask() == lanes) [[likely]]
    return;
  spin_until(
      [&] {
        const std::uint32_t own = 1U << lane();
        return ((atomicOr(&waiting_lanes<Unused>[ptx::warp_slot()], own) | own) & lanes) == lanes;
      },
      "part of a warp never made a team's call; every thread of the team must make it, not one",
      {"warp", thread_in_block() / warp_threads});
  __syncwarp(lanes);
  atomicAnd(&waiting_lanes<Unused>[ptx::warp_slot()], 0);
  __syncwarp(lanes);
}

// Each warp posts the barrier's number, and enters the real barrier only once the whole team has.
//
// The notices take four bits for each warp, since a kernel may have only 16 bytes to spare. Nothing
// initializes them. Leftover bits can make an absent warp look present, which misses a hang, but
// cannot hide a warp that has arrived.
//
// A warp outside the team that shows the same number is either leftover bits, or in another team on
// this barrier. Its notice is erased, and if it is really waiting, it finds that and traps. That
// comes before the warp's own notice, which could otherwise complete the other team.
__device__ inline void sync_named_or_time_out(std::uint32_t barrier, std::uint32_t first_thread,
                                              std::uint32_t threads) {
  constexpr std::uint32_t warps_in_word = 8;
  __shared__ std::uint32_t notices[32 / warps_in_word];
  const auto word_of = [&](std::uint32_t warp) { return &notices[warp / warps_in_word]; };
  const auto shift_of = [](std::uint32_t warp) { return warp % warps_in_word * 4; };
  const std::uint32_t own = thread_in_block() / warp_threads;

  // Each lane watches one of the block's warps.
  const bool watches_member = lane() - first_thread / warp_threads < threads / warp_threads;
  const auto shows_barrier = [&](std::uint32_t word) {
    return (word >> shift_of(lane()) & 15) == barrier;
  };

  // The warp that has leftover bits may post its real notice at any time, which must survive.
  for (std::uint32_t seen = atomicOr(word_of(lane()), 0); !watches_member && shows_barrier(seen);) {
    const std::uint32_t found = atomicCAS(word_of(lane()), seen, seen & ~(15U << shift_of(lane())));
    if (found == seen) break;
    seen = found;
  }
  __syncwarp();
  if (lane() == 0) {
    atomicAnd(word_of(own), ~(15U << shift_of(own)));
    atomicOr(word_of(own), barrier << shift_of(own));
  }
  __syncwarp();
  std::uint32_t posted = 0;
  spin_until(
      [&] {
        const bool matches = shows_barrier(atomicOr(word_of(lane()), 0));
        posted = __ballot_sync(all_lanes, matches);
        return (posted >> own & 1) == 0 || __all_sync(all_lanes, matches || !watches_member) != 0;
      },
      "part of a team never reached its barrier", {"first warp", first_thread / warp_threads});
  expect((posted >> own & 1) != 0,
         "two different teams wait on one named barrier; give one a number of its own, as in "
         "team::warps(0, 8, 8)",
         {"barrier", barrier}, {"warps", threads / warp_threads});
  ptx::sync_named(barrier, threads);
  if (lane() == 0) atomicAnd(word_of(own), ~(15U << shift_of(own)));
  // Otherwise a fast warp could take a slow one's old notice for its next arrival.
  ptx::sync_named(barrier, threads);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
