// Acquires and releases a pipeline's stages for one consumer warp.
#pragma once

#include <cudasafe/tma/detail/transfer.hpp>
#include <cudasafe/tma/stages.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class Entry>
struct entry_result {
  using type = Entry::value_type;
};
template <tma::tile_type Tile>
struct entry_result<Tile> {
  using type = tma::tile_view<Tile>;
};

template <tma::stages_type Stages, std::size_t Position>
using entry_of = entry_result<typename Stages::template nth_tile<Position>>::type;

// The shuffles tell ptxas that the warp agrees. A loop count that came straight from memory would
// make it keep wgmma's descriptors in ordinary registers. Only the lane that releases the stage
// reads, which is an order that racecheck can follow.
template <element T>
__device__ __forceinline__ T copy_of(const tma::plain<T>& stored) {
  constexpr int count = sizeof(stored) / sizeof(std::uint32_t);
  std::uint32_t words[count];
#pragma unroll
  for (int i = 0; i < count; ++i)
    words[i] = __shfl_sync(all_lanes, lane() == 0 ? access::inside(stored)[i] : 0, 0);
  T value;
  memcpy(&value, words, sizeof(T));
  return value;
}

struct held_stage {
  std::uint32_t index = 0;
  std::uint32_t lease = 0;
};

// The state of a tma::consumer. wgmma::main_loop also uses it directly.
template <tma::stages_type Stages, bool Clustered>
struct consumer_state {
  Stages& storage;
  std::uint32_t cluster_blocks;
  ring_position<Stages::count> next = {};
  // Four bits for each stage count the multiplies in flight that read it. Only checked builds
  // count.
  std::uint64_t reader_counts = 0;
  lease_book leases = {};

  __device__ __forceinline__ held_stage acquire() {
    const std::uint32_t stage = next.stage;
    wait_for_phase(access::inside(storage).full[stage], next.phase,
                   "a consumer waits for a stage that the producer never fills", stage);
    next.advance();
    return {stage, leases.grant()};
  }

  // Returns a view of a tile, or a copy of a plain value.
  template <std::size_t Position>
  __device__ __forceinline__ auto entry(held_stage held) {
    auto& stored = tile_in<Position>(access::inside(storage).rings, held.index);
    if constexpr (is_plain<typename Stages::template nth_tile<Position>>) {
      return copy_of(stored);
    } else {
      auto tile = view_in_ring(stored);
      access::inside(tile).readers = {&reader_counts, std::uint64_t{1} << 4 * held.index};
      access::inside(tile).lease = {&leases, held.lease};
      return tile;
    }
  }

  // The whole warp must have finished with the stage. Any block of the cluster may multicast into
  // it, so the warp arrives on the stage's empty mbarrier in every block.
  __device__ __forceinline__ void release(held_stage held) {
    const std::uint32_t stage = held.index;
    expect((reader_counts >> 4 * stage & 15) == 0,
           "a stage was released while a multiply still reads it", {"stage", stage},
           {"multiplies", reader_counts >> 4 * stage & 15});
    leases.end(held.lease);
    std::uint64_t& empty = access::inside(storage).empty[stage];
    if constexpr (Clustered) {
      if (lane() < cluster_blocks) ptx::arrive_in_block(shared_address(&empty), lane());
    } else {
      if (lane() == 0) (void)cuda::ptx::mbarrier_arrive(&empty);
    }
    // Otherwise the lanes may rejoin only where the enclosing loop does. ptxas then keeps wgmma's
    // descriptors in ordinary registers, and copies them to uniform ones before each instruction.
    __syncwarp();
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
