#pragma once

#include <cudasafe/tma/transfer.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// The shared memory behind a `barrier`.
class barrier_state {
  friend class barrier;
  std::uint64_t word_;
};

/// Loads tiles for a team, and waits for them. Every thread of the team makes every call. It counts
/// the bytes, tracks the phase and fences for you, and can be used any number of times.
class barrier {
 public:
  /// Sets up `state`, which must be in shared memory.
  __device__ explicit barrier(barrier_state& state, team members = {})
      : word_(state.word_), team_(members) {
    detail::expect(detail::ptx::is_shared(&state), "a barrier_state must lie in shared memory",
                   {"in shared memory", 0}, {"threads", team_.size()});
    team_.sync();
    if (team_.thread_rank() == 0) cuda::ptx::mbarrier_init(&word_, 1);
  }
  barrier(const barrier&) = delete;
  barrier& operator=(const barrier&) = delete;

  /// Waits for loads still in flight, so that the block cannot end under them.
  __device__ ~barrier() { wait(); }

  /// Starts loading `source` into `target`, once the whole team is done with what `target` held.
  template <detail::whole_tile Tile, region Region>
  __device__ __forceinline__ void load(Tile&& target, const Region& source) {
    static_assert(!Region::is_multicast,
                  "cudasafe: a multicast needs the whole cluster's consent to overwrite a tile; "
                  "use a pipeline with whole_cluster");
    static_assert(!std::is_const_v<typename detail::tile_view_of<Tile>::tile_type>,
                  "cudasafe: cannot load into a const tile");
    const std::uint32_t address = detail::matching_address(target, source);
    detail::fence_shared_for_async();
    team_.sync();
    team_.in_one_thread([&] {
      detail::follow_global_writes();
      cuda::ptx::mbarrier_expect_tx(cuda::ptx::sem_relaxed, cuda::ptx::scope_cta,
                                    cuda::ptx::space_shared, &word_,
                                    detail::transfers::bytes(source));
      detail::transfers::load(source, address, detail::shared_address(&word_));
    });
    loading_ = true;
  }

  /// Waits until every load since the last wait has arrived.
  __device__ __forceinline__ void wait() {
    if (!loading_) return;
    team_.in_one_thread([&] { (void)cuda::ptx::mbarrier_arrive(&word_); });
    detail::wait_for_phase(word_, phase_, "a barrier's loads never arrived", 0);
    phase_ ^= 1;
    loading_ = false;
  }

 private:
  std::uint64_t& word_;
  team team_;
  std::uint32_t phase_ = 0;
  bool loading_ = false;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
