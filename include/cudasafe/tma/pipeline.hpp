#pragma once

#include <cudasafe/tma/consumer.hpp>
#include <cudasafe/tma/producer.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// The type of `whole_cluster`.
struct whole_cluster_t {};
/// Makes a pipeline advance in step across the cluster, as multicast needs.
[[maybe_unused]] __device__ constexpr whole_cluster_t whole_cluster;

/// A ring of stages between one producer and some consumer warps. Byte counts, phases and fences
/// are its own business. Each consumer warp must take every stage that the producer loads. The
/// loads may not see what this same kernel wrote to global memory; a `barrier`'s do. Before
/// the stages serve another pipeline, a producer must have been made and have ended, even if it had
/// nothing to load.
template <stages_type Stages, bool Clustered>
class pipeline {
 public:
  /// Sets up `storage`. Every thread of the block makes the pipeline.
  __device__ pipeline(Stages& storage, int consumer_warps)
    requires(!Clustered)
      : storage_(storage) {
    set_up(consumer_warps);
    __syncthreads();
  }

  /// Sets up `storage`. Every thread of the cluster makes the pipeline.
  __device__ pipeline(Stages& storage, int consumer_warps, whole_cluster_t /*scope*/)
    requires Clustered
      : storage_(storage), cluster_blocks_(cuda::ptx::get_sreg_cluster_nctarank()) {
    set_up(consumer_warps);
    // No block may signal another's barriers before they exist.
    cuda::ptx::fence_mbarrier_init(cuda::ptx::sem_release, cuda::ptx::scope_cluster);
    __syncthreads();
    cuda::ptx::barrier_cluster_arrive(cuda::ptx::sem_relaxed);
    cuda::ptx::barrier_cluster_wait();
  }

  /// Makes the calling warp the producer: one of its threads runs `body(producer&)`. The whole warp
  /// calls it, once.
  template <class Body>
  __device__ __forceinline__ void produce(Body&& body) const {
    if (!detail::ptx::elect()) return;
    producer<Stages, Clustered> loader(storage_, true);
    body(loader);
  }

  /// The producer's end, for a warp that also consumes. Its first thread does the loading, more
  /// slowly than in `produce`. Take it once.
  [[nodiscard]] __device__ producer<Stages, Clustered> make_producer() const {
    return {storage_, detail::lane() == 0};
  }

  /// A consumer warp's end. Take it once in each.
  [[nodiscard]] __device__ consumer<Stages, Clustered> make_consumer() const {
#if CUDASAFE_CHECKED
    if (detail::lane() == 0) {
      const std::uint32_t own = 1U << warp_index();
      const std::uint32_t others = atomicOr(&detail::access::inside(storage_).consumer_bits, own);
      detail::expect((others & own) == 0 && __popc(others) < consumer_warps_,
                     "each of a pipeline's consumer warps takes its end once",
                     {"warp", warp_index()}, {"consumer warps", consumer_warps_});
    }
#endif
    return {storage_, cluster_blocks_};
  }

 private:
  __device__ void set_up(int consumer_warps) {
    consumer_warps_ = consumer_warps;
    static_assert(detail::require_hopper<Stages>());
    detail::expect(consumer_warps >= 1 &&
                       index64{consumer_warps} * detail::warp_threads <= detail::threads_in_block(),
                   "a pipeline's consumers are whole warps of the block",
                   {"consumer warps", consumer_warps}, {"threads", detail::threads_in_block()});
    auto& shared = detail::access::inside(storage_);
    __syncthreads();  // an earlier pipeline may have used the same stages
    if (detail::thread_in_block() == 0) {
      for (std::size_t i = 0; i < Stages::count; ++i) {
        cuda::ptx::mbarrier_init(&shared.full[i], 1);
        cuda::ptx::mbarrier_init(&shared.empty[i],
                                 static_cast<std::uint32_t>(consumer_warps) * cluster_blocks_);
      }
      shared.producers = shared.consumer_bits = 0;
    }
    detail::fence_shared_for_async();
  }

  Stages& storage_;
  std::uint32_t cluster_blocks_ = 1;
  int consumer_warps_ = 0;
};

template <stages_type Stages>
pipeline(Stages&, int) -> pipeline<Stages, false>;
template <stages_type Stages>
pipeline(Stages&, int, whole_cluster_t) -> pipeline<Stages, true>;

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
