// TMA loads that a team of threads waits for on one mbarrier.
#pragma once

#include <cudasafe/tma/detail/tile_checks.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct barrier_storage {
  std::uint64_t mbarrier;
  std::uint32_t owner;     // Identifies the barrier that initialized this storage last.
  std::uint32_t finished;  // The number of threads that have run that barrier's destructor.
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// The shared memory of a `barrier`. Only one barrier can use it at a time, but any number can use
/// it one after another.
class barrier_state {
  friend struct detail::access;
  detail::barrier_storage inside_;
};

/// Loads tiles with TMA and waits for them, through an mbarrier. It sets the expect-tx byte count,
/// tracks the phase and issues the proxy fences, and can be used for any number of loads. Every
/// thread of the team must construct it and make every call.
///
/// ```cpp
/// __shared__ tma::barrier_state state;
/// tma::barrier barrier(state);
/// barrier.load(tile, tma::tile_at(map, {blockIdx.z, blockIdx.y, blockIdx.x}));
/// barrier.wait();
/// ```
class barrier {
 public:
  /// Synchronizes the team, and initializes the mbarrier in `state`.
  ///
  /// @pre `state` is in shared memory, and the calling thread is in `members`. Checked builds trap
  ///   otherwise.
  __device__ explicit barrier(barrier_state& state, team members = {})
      : state_(detail::access::inside(state)), team_(members) {
    detail::expect(detail::ptx::is_shared(&state), "a barrier_state must lie in shared memory",
                   {"in shared memory", 0}, {"threads", team_.size()});
    team_.sync();
    if (team_.thread_rank() != 0) return;
    cuda::ptx::mbarrier_init(&state_.mbarrier, 1);
    state_.owner = identity_ = cuda::ptx::get_sreg_clock();
    state_.finished = 0;
  }
  barrier(const barrier&) = delete;
  barrier& operator=(const barrier&) = delete;

  /// Waits for any loads in flight, so that the block cannot exit while TMA is writing to its
  /// shared memory. The last thread to finish invalidates the mbarrier, so that the state can be
  /// reused.
  __device__ ~barrier() {
    wait();
    // Until a load has synchronized the team, only the thread that initialized the state may access
    // it.
    if (!used_ && team_.thread_rank() != 0) return;
    // A later barrier may have reinitialized the state. The read is volatile so that the compiler
    // cannot move it above the previous test.
    if (static_cast<const volatile std::uint32_t&>(state_.owner) != identity_) return;
    if (!used_ || is_last_to_finish())
      detail::ptx::invalidate_barrier(detail::shared_address(&state_.mbarrier));
  }

  /// Synchronizes the team, so that no thread still uses the old contents of `target`, and then
  /// starts loading `source` into it. The load is ordered after the team's earlier writes to global
  /// memory. Call `wait` before accessing `target`; that is not checked.
  ///
  /// @pre `target` is a tile, or a view of all or part of one. Its element type, shape and swizzle
  ///   must match the region, or the call does not compile.
  /// @pre No multiply in flight reads `target`. Checked builds trap when they wait for one that
  /// did.
  template <detail::tile_or_view Tile, region Region>
  __device__ __forceinline__ void load(Tile&& target, const Region& source) {
    static_assert(!Region::is_multicast,
                  "cudasafe: a multicast needs the whole cluster's consent to overwrite a tile; "
                  "use a pipeline with whole_cluster");
    static_assert(!std::is_const_v<typename detail::tile_view_of<Tile>::tile_type>,
                  "cudasafe: cannot load into a const tile");
    const detail::tile_place tile = detail::matching_place(target, source);
    detail::fence_async_proxy();
    team_.sync();
    detail::access::inside(team_).in_one_thread([&] {
      detail::mark_as_overwritten<detail::layout_of<detail::tile_like<detail::tile_view_of<Tile>>>>(
          tile);
      detail::order_after_global_writes();
      cuda::ptx::mbarrier_expect_tx(cuda::ptx::sem_relaxed, cuda::ptx::scope_cta,
                                    cuda::ptx::space_shared, &state_.mbarrier,
                                    detail::transfers::bytes(source));
      detail::transfers::load(source, tile, detail::shared_address(&state_.mbarrier));
    });
    if (!used_) identity_ = state_.owner;
    loading_ = used_ = true;
  }

  /// Waits until every load that was started since the last `wait` has completed.
  __device__ __forceinline__ void wait() {
    if (!loading_) return;
    team_.in_one_thread([&] { (void)cuda::ptx::mbarrier_arrive(&state_.mbarrier); });
    detail::wait_for_phase(state_.mbarrier, phase_, "a barrier's loads never arrived", 0);
    phase_ ^= 1;
    loading_ = false;
  }

 private:
  // The mbarrier must stay valid while any thread polls it. Synchronizing here could deadlock,
  // because threads may leave a kernel at different points, so a counter finds the last thread.
  __device__ __forceinline__ bool is_last_to_finish() {
    const std::uint32_t lanes = __activemask();
    __syncwarp(lanes);
    if ((lanes & cuda::ptx::get_sreg_lanemask_lt()) != 0) return false;
    const auto leaving = static_cast<std::uint32_t>(__popc(lanes));
    // A relaxed atomic is enough, because it publishes no data, and this warp has stopped polling.
    const std::uint32_t earlier = atomicAdd(&state_.finished, leaving);
    return earlier + leaving == static_cast<std::uint32_t>(team_.size());
  }

  detail::barrier_storage& state_;
  team team_;
  std::uint32_t identity_ = 0;
  std::uint32_t phase_ = 0;
  bool loading_ = false;
  bool used_ = false;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
