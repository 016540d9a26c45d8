// The producer side of a load pipeline.
#pragma once

#include <cudasafe/tma/detail/transfer.hpp>
#include <cudasafe/tma/stages.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Loads a pipeline's stages in order. It comes from `pipeline::produce` or
/// `pipeline::make_producer`, and gives no access to the tiles.
template <stages_type Stages, bool Clustered>
class producer {
 public:
  producer(const producer&) = delete;
  producer& operator=(const producer&) = delete;

  /// Waits until every stage has been released, so that the block cannot exit while a load, or
  /// another block of the cluster, still accesses its shared memory. Then it invalidates the
  /// mbarriers, so that the stages can be reused. A warp that also consumes must release its stages
  /// first, or it deadlocks.
  __device__ ~producer() {
    if (!issues_loads_) return;
    for (std::size_t i = 0; i < Stages::count; ++i, next_.advance()) wait_until_empty();
    // Every load has completed and every consumer has arrived, so nothing uses the mbarriers now.
    auto& shared = detail::access::inside(storage_);
    for (std::size_t i = 0; i < Stages::count; ++i) {
      detail::ptx::invalidate_barrier(detail::shared_address(&shared.full[i]));
      detail::ptx::invalidate_barrier(detail::shared_address(&shared.empty[i]));
    }
  }

  /// Waits until the next stage is empty, and starts loading one region into each of its tiles. The
  /// regions must match the stage's tiles in number, order and type, or the call does not compile.
  ///
  /// ```cpp
  /// producer.load(tma::tile_at(a, {i, k}), tma::tile_at(b, {j, k}));
  /// ```
  template <region... Regions>
  __device__ __forceinline__ void load(const Regions&... sources) {
    constexpr bool complete = sizeof...(Regions) == Stages::tiles;
    static_assert(complete, "cudasafe: a load needs one region for each tile of a stage");
    static_assert(Clustered || !(Regions::is_multicast || ...),
                  "cudasafe: a multicast needs the whole cluster's consent to overwrite a tile; "
                  "make the pipeline with whole_cluster");
    if constexpr (complete) {
      if (issues_loads_) issue(std::index_sequence_for<Regions...>{}, sources...);
    }
    next_.advance();
  }

 private:
  friend struct detail::access;

  __device__ producer(Stages& storage, bool issues_loads)
      : storage_(storage), issues_loads_(issues_loads) {
#if CUDASAFE_CHECKED
    const std::uint32_t others =
        issues_loads_ ? atomicAdd(&detail::access::inside(storage).producers, 1U) : 0;
    detail::expect(others == 0, "a pipeline has one producer", {"producers", others + 1},
                   {"warp", warp_index()});
#endif
  }

  // A new mbarrier reports the phase before its first one as complete, so the first pass over the
  // stages does not wait.
  __device__ __forceinline__ void wait_until_empty() const {
    detail::wait_for_phase(detail::access::inside(storage_).empty[next_.stage], next_.phase ^ 1,
                           "the producer waits for a stage that its consumers never release",
                           next_.stage);
  }

  template <std::size_t... Position, region... Regions>
  __device__ __forceinline__ void issue(std::index_sequence<Position...> /*positions*/,
                                        const Regions&... sources) const {
    namespace ptx = cuda::ptx;
    auto& shared = detail::access::inside(storage_);
    std::uint64_t& full = shared.full[next_.stage];
    wait_until_empty();
    (void)ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full,
                                         (detail::transfers::bytes(sources) + ...));
    (detail::transfers::load(
         sources,
         detail::matching_address(detail::tile_in<Position>(shared.rings, next_.stage), sources),
         detail::shared_address(&full)),
     ...);
  }

  Stages& storage_;
  detail::ring_position<Stages::count> next_;
  bool issues_loads_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
