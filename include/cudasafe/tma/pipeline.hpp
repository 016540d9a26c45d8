// A multi-stage producer-consumer pipeline of TMA loads.
#pragma once

#include <cudasafe/tma/consumer.hpp>
#include <cudasafe/tma/producer.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// The type of `whole_cluster`.
struct whole_cluster_t {};
/// Makes a pipeline span the cluster, as multicast requires: a stage is refilled only after the
/// consumers in every block have released it.
[[maybe_unused]] __device__ constexpr whole_cluster_t whole_cluster;

/// A ring buffer of stages that one producer loads and several consumer warps read. Each stage has
/// a full and an empty mbarrier, and the pipeline handles their expect-tx byte counts and phases,
/// and the proxy fences. Each consumer warp must wait for every stage that the producer loads.
///
/// Unlike a `barrier`'s loads, a pipeline's loads are not ordered after the same kernel's writes to
/// global memory. Before the stages are reused for another pipeline, a producer must have been
/// created and destroyed, even if it had nothing to load, because that invalidates the mbarriers.
///
/// ```cpp
/// __shared__ tma::stages<3, tile> stages;
/// const tma::pipeline pipeline(stages, /*consumer_warps=*/1);
/// if (tma::warp_index() == 0) {
///   pipeline.produce([&](auto& producer) {
///     // ... call producer.load for each stage
///   });
/// } else {
///   auto consumer = pipeline.make_consumer();
///   // ... call consumer.wait for each stage
/// }
/// ```
template <stages_type Stages, bool Clustered>
class pipeline {
 public:
  /// Initializes the mbarriers in `storage`, and synchronizes the block.
  ///
  /// @pre Every thread of the block constructs the pipeline, and `storage` is in shared memory.
  /// @pre `consumer_warps` is from 1 to the number of whole warps in the block. Checked builds trap
  ///   otherwise.
  __device__ pipeline(Stages& storage, int consumer_warps)
    requires(!Clustered)
      : storage_(storage) {
    set_up(consumer_warps);
    __syncthreads();
  }

  /// Initializes the mbarriers in `storage`, and synchronizes the cluster. `consumer_warps` counts
  /// the consumers of one block.
  ///
  /// @pre Every thread of the cluster constructs the pipeline, and `storage` is in shared memory.
  __device__ pipeline(Stages& storage, int consumer_warps, whole_cluster_t /*scope*/)
    requires Clustered
      : storage_(storage), cluster_blocks_(cuda::ptx::get_sreg_cluster_nctarank()) {
    set_up(consumer_warps);
    // No block may arrive on another block's mbarriers before they are initialized.
    cuda::ptx::fence_mbarrier_init(cuda::ptx::sem_release, cuda::ptx::scope_cluster);
    __syncthreads();
    cuda::ptx::barrier_cluster_arrive(cuda::ptx::sem_relaxed);
    cuda::ptx::barrier_cluster_wait();
  }

  /// Makes the calling warp the producer. Its first thread runs `body(producer&)`, and then waits
  /// until every stage has been released. `body` may call another pipeline's `produce`.
  ///
  /// @pre The warp's first thread calls it, and the pipeline has no other producer in this block.
  template <class Body>
  __device__ __forceinline__ void produce(Body&& body) const {
    // An election of the whole warp would hang inside another `produce`.
    if (detail::lane() != 0 || !detail::ptx::elect(1)) return;
    auto loader = detail::access::make_from<producer<Stages, Clustered>>(storage_, true);
    body(loader);
  }

  /// Returns the producer, for a warp that also consumes. Lane 0 issues the loads, more slowly than
  /// in `produce`.
  ///
  /// @pre The pipeline has no other producer in this block. Checked builds trap otherwise.
  [[nodiscard]] __device__ producer<Stages, Clustered> make_producer() const {
    return detail::access::make_from<producer<Stages, Clustered>>(storage_, detail::lane() == 0);
  }

  /// Returns the calling warp's consumer.
  ///
  /// @pre Exactly `consumer_warps` warps call it, once each. Checked builds trap on an extra call.
  [[nodiscard]] __device__ consumer<Stages, Clustered> make_consumer() const {
#if CUDASAFE_CHECKED
    // The whole warp makes the check. After a trap in one lane, ptxas would no longer keep wgmma's
    // descriptors in uniform registers.
    const std::uint32_t own = 1U << warp_index();
    std::uint32_t others = 0;
    if (detail::lane() == 0)
      others = atomicOr(&detail::access::inside(storage_).consumer_bits, own);
    const bool allowed = (others & own) == 0 && __popc(others) < consumer_warps_;
    detail::expect(__all_sync(detail::all_lanes, allowed) != 0,
                   "each of a pipeline's consumer warps takes its end once", {"warp", warp_index()},
                   {"consumer warps", consumer_warps_});
#endif
    return detail::access::make_from<consumer<Stages, Clustered>>(storage_, cluster_blocks_);
  }

 private:
  __device__ void set_up(int consumer_warps) {
    consumer_warps_ = consumer_warps;
    static_assert(detail::require_hopper<Stages>());
    detail::expect(consumer_warps >= 1 &&
                       index64{consumer_warps} * detail::warp_threads <= detail::threads_in_block(),
                   "a pipeline's consumers are whole warps of the block",
                   {"consumer warps", consumer_warps}, {"threads", detail::threads_in_block()});
    detail::expect_in_shared(&storage_, alignof(Stages));
    auto& shared = detail::access::inside(storage_);
    __syncthreads();  // An earlier pipeline may still be using these stages.
    if (detail::thread_in_block() == 0) {
      for (std::size_t i = 0; i < Stages::count; ++i) {
        cuda::ptx::mbarrier_init(&shared.full[i], 1);
        cuda::ptx::mbarrier_init(&shared.empty[i],
                                 static_cast<std::uint32_t>(consumer_warps) * cluster_blocks_);
      }
      shared.producers = shared.consumer_bits = 0;
    }
    detail::fence_async_proxy();
  }

  Stages& storage_;
  std::uint32_t cluster_blocks_ = 1;
  int consumer_warps_ = 0;
};

template <stages_type Stages>
pipeline(Stages&, int) -> pipeline<Stages, false>;
template <stages_type Stages>
pipeline(Stages&, int, whole_cluster_t) -> pipeline<Stages, true>;

/// Like `pipeline::produce`, but one thread feeds several pipelines. It calls `body` with a
/// producer for each, in their order.
///
/// ```cpp
/// tma::produce(feed, keys, values);
/// ```
template <class Body, stages_type Stages, bool Clustered, stages_type... OtherStages,
          bool... OthersClustered>
__device__ __forceinline__ void produce(Body&& body, const pipeline<Stages, Clustered>& first,
                                        const pipeline<OtherStages, OthersClustered>&... others) {
  first.produce([&](producer<Stages, Clustered>& own) {
    if constexpr (sizeof...(others) == 0) {
      body(own);
    } else {
      tma::produce([&](auto&... rest) { body(own, rest...); }, others...);
    }
  });
}

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
