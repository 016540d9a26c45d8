// Checks that all the threads of a warp or block have reached the same call.
#pragma once

#include <cstdint>
#include <cudasafe/core/detail/expect.hpp>
#include <cudasafe/core/detail/thread_index.hpp>
#include <cudasafe/detail/ptx/sync.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The place of a collective call. As a default argument, `{}` names the call.
struct meeting_point {
  __device__ constexpr meeting_point(check_site at = {}, int column = CUDASAFE_COLUMN) noexcept
      : site(at), id(static_cast<std::uint32_t>(at.where.line() + 331 * column)) {}

  check_site site;
  std::uint32_t id;
};

// The mask of a warp's first `count` lanes, from 1 to 32.
__device__ inline std::uint32_t first_lanes(std::uint32_t count) {
  return all_lanes >> (warp_threads - count);
}

// The lanes that have reached `point`, or 0 if some are at another. The match pairs up with that of
// any other call, and leaves out the lanes that have exited or do not exist.
__device__ __forceinline__ std::uint32_t lanes_at(meeting_point point) {
  int same = 0;
  return __match_all_sync(all_lanes, point.id, &same);
}

// One check covers every way to miss a meeting, because each check adds a copy of the report.
__device__ __forceinline__ void expect_met(std::uint32_t present, std::uint32_t lanes,
                                           bool warps_agree, meeting_point point) {
  const bool whole = present == first_lanes(lanes);
  expect(whole && warps_agree,
         whole ? "some warps of the block are at another barrier or collective, or have left"
         : present == 0 ? "some threads of the warp are at another barrier or collective"
                        : "some threads have left before a barrier or collective",
         {whole || present == 0 ? nullptr : "present in the warp", __popc(present)},
         {"warp size", lanes}, point.site);
}

__device__ __forceinline__ void expect_whole_warp([[maybe_unused]] std::uint32_t lanes,
                                                  [[maybe_unused]] meeting_point point) {
  if constexpr (CUDASAFE_CHECKED) expect_met(lanes_at(point), lanes, true, point);
}

// Most operations on a block need two barriers.
enum class barrier_role : std::uint8_t { opening, closing };

// A block barrier. In checked builds each warp casts a number of votes that depends on its place in
// the source, so the total shows a warp that is elsewhere or has exited, without shared memory.
// Each role tests five bits of the place, so the two confuse about one pair of places in 1,000.
__device__ __forceinline__ void sync_block([[maybe_unused]] barrier_role role,
                                           [[maybe_unused]] int size, [[maybe_unused]] int rank,
                                           [[maybe_unused]] meeting_point point) {
#if CUDASAFE_CHECKED
  const auto threads = static_cast<std::uint32_t>(size);
  const auto thread = static_cast<std::uint32_t>(rank);
  const std::uint32_t in_last_warp = threads % warp_threads;
  const std::uint32_t lanes =
      in_last_warp == 0 || thread < threads - in_last_warp ? warp_threads : in_last_warp;
  const std::uint32_t votes = (role == barrier_role::opening ? point.id : point.id / 32) % 32 + 1;
  const std::uint32_t expected =
      threads / warp_threads * votes + (in_last_warp < votes ? in_last_warp : votes);
  const std::uint32_t present = lanes_at(point);
  expect_met(present, lanes, ptx::sync_and_count(thread % warp_threads < votes) == expected, point);
#else
  __syncthreads();
#endif
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
