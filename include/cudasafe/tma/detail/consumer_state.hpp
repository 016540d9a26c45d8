// Acquires and releases a pipeline's stages for one consumer warp.
#pragma once

#include <cudasafe/tma/detail/transfer.hpp>
#include <cudasafe/tma/stages.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The state of a tma::consumer. wgmma::main_loop also uses it directly.
template <tma::stages_type Stages, bool Clustered>
struct consumer_state {
  Stages& storage;
  std::uint32_t cluster_blocks;
  ring_position<Stages::count> next = {};
  // Four bits for each stage count the multiplies in flight that read it. Only checked builds
  // count.
  std::uint64_t reader_counts = 0;

  __device__ __forceinline__ std::uint32_t acquire() {
    const std::uint32_t stage = next.stage;
    wait_for_phase(access::inside(storage).full[stage], next.phase,
                   "a consumer waits for a stage that the producer never fills", stage);
    next.advance();
    return stage;
  }

  template <std::size_t Position>
  __device__ __forceinline__ auto view(std::uint32_t stage) {
    auto tile = tile_in<Position>(access::inside(storage).rings, stage).view();
    access::inside(tile).readers = {&reader_counts, std::uint64_t{1} << 4 * stage};
    return tile;
  }

  // The whole warp must have finished with the stage. Any block of the cluster may multicast into
  // it, so the warp arrives on the stage's empty mbarrier in every block.
  __device__ __forceinline__ void release(std::uint32_t stage) {
    expect((reader_counts >> 4 * stage & 15) == 0,
           "a stage was released while a multiply still reads it", {"stage", stage},
           {"multiplies", reader_counts >> 4 * stage & 15});
    std::uint64_t& empty = access::inside(storage).empty[stage];
    if constexpr (Clustered) {
      if (lane() < cluster_blocks) ptx::arrive_in_block(shared_address(&empty), lane());
    } else {
      if (lane() == 0) (void)cuda::ptx::mbarrier_arrive(&empty);
    }
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
