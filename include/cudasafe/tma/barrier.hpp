#pragma once

#include <cudasafe/tma/detail/transfer.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// The shared memory behind a `barrier`. It serves one at a time, and any number in turn.
class barrier_state {
  friend class barrier;
  std::uint64_t word_;
  std::uint32_t owner_;     // tells apart the barriers that have used it
  std::uint32_t departed_;  // threads that have destroyed theirs
};

/// Loads tiles for a team, and waits for them. Every thread of the team makes every call. It counts
/// the bytes, tracks the phase and fences for you, and can be used any number of times.
class barrier {
 public:
  /// Sets up `state`, which must be in shared memory.
  __device__ explicit barrier(barrier_state& state, team members = {})
      : state_(state), team_(members) {
    detail::expect(detail::ptx::is_shared(&state), "a barrier_state must lie in shared memory",
                   {"in shared memory", 0}, {"threads", team_.size()});
    team_.sync();
    if (team_.thread_rank() != 0) return;
    cuda::ptx::mbarrier_init(&state.word_, 1);
    state.owner_ = identity_ = cuda::ptx::get_sreg_clock();
    state.departed_ = 0;
  }
  barrier(const barrier&) = delete;
  barrier& operator=(const barrier&) = delete;

  /// Waits for loads still in flight, so that the block cannot end under them. The last thread
  /// to finish invalidates the mbarrier, which frees the state for another use.
  __device__ ~barrier() {
    wait();
    // Until a load has synced the team, only the thread that set the state up may touch it.
    if (!used_ && team_.thread_rank() != 0) return;
    // A later barrier may have taken the state over. Volatile keeps the read below the test above.
    if (static_cast<const volatile std::uint32_t&>(state_.owner_) != identity_) return;
    if (!used_ || last_to_depart())
      detail::ptx::invalidate_barrier(detail::shared_address(&state_.word_));
  }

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
                                    cuda::ptx::space_shared, &state_.word_,
                                    detail::transfers::bytes(source));
      detail::transfers::load(source, address, detail::shared_address(&state_.word_));
    });
    if (!used_) identity_ = state_.owner_;
    loading_ = used_ = true;
  }

  /// Waits until every load since the last wait has arrived.
  __device__ __forceinline__ void wait() {
    if (!loading_) return;
    team_.in_one_thread([&] { (void)cuda::ptx::mbarrier_arrive(&state_.word_); });
    detail::wait_for_phase(state_.word_, phase_, "a barrier's loads never arrived", 0);
    phase_ ^= 1;
    loading_ = false;
  }

 private:
  // The mbarrier must stay valid while any thread polls it. A sync could deadlock, because threads
  // may leave a kernel at different points, so they count themselves out instead.
  __device__ __forceinline__ bool last_to_depart() {
    const std::uint32_t lanes = __activemask();
    __syncwarp(lanes);
    if ((lanes & cuda::ptx::get_sreg_lanemask_lt()) != 0) return false;
    const auto leaving = static_cast<std::uint32_t>(__popc(lanes));
    // Relaxed is enough: it publishes no data, and comes only after this warp's polls have ended.
    const std::uint32_t earlier = atomicAdd(&state_.departed_, leaving);
    return earlier + leaving == static_cast<std::uint32_t>(team_.size());
  }

  barrier_state& state_;
  team team_;
  std::uint32_t identity_ = 0;
  std::uint32_t phase_ = 0;
  bool loading_ = false;
  bool used_ = false;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
