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

  /// Waits until the next stage is empty, and starts loading one region into each of its tiles. A
  /// `plain` entry takes a value instead. The sources must match the stage's entries in number,
  /// order and type, or the call does not compile.
  ///
  /// ```cpp
  /// producer.load(tma::tile_at(a, {i, k}), tma::tile_at(b, {j, k}));
  /// ```
  template <class... Sources>
  __device__ __forceinline__ void load(const Sources&... sources) {
    constexpr bool complete = sizeof...(Sources) == Stages::tiles;
    static_assert(complete, "cudasafe: a load needs one region for each tile of a stage");
    static_assert(Clustered || !(detail::is_multicast<Sources> || ...),
                  "cudasafe: a multicast needs the whole cluster's consent to overwrite a tile; "
                  "make the pipeline with whole_cluster");
    if constexpr (complete) {
      if (issues_loads_) issue(std::index_sequence_for<Sources...>{}, sources...);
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

  template <std::size_t... Position, class... Sources>
  __device__ __forceinline__ void issue(std::index_sequence<Position...> /*positions*/,
                                        const Sources&... sources) const {
    namespace ptx = cuda::ptx;
    auto& shared = detail::access::inside(storage_);
    std::uint64_t& full = shared.full[next_.stage];
    wait_until_empty();
    // The arrival publishes the plain values, so they go first.
    std::uint32_t bytes = 0;
    ((bytes += write_or_count(detail::tile_in<Position>(shared.rings, next_.stage), sources)), ...);
    (void)ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full,
                                         bytes);
    (start_load(detail::tile_in<Position>(shared.rings, next_.stage), sources, full), ...);
  }

  // Writes a plain value, or returns the number of bytes that TMA will load into a tile.
  template <detail::stage_entry Entry, class Source>
  __device__ __forceinline__ static std::uint32_t write_or_count(Entry& entry,
                                                                 const Source& source) {
    using value = Entry::value_type;
    constexpr bool suits = detail::is_plain<Entry> ? requires { value{source}; } : region<Source>;
    static_assert(suits,
                  "cudasafe: a stage's tile takes a region, and its plain<T> a value that converts "
                  "to T without narrowing");
    if constexpr (suits && detail::is_plain<Entry>) {
      const value converted{source};
      memcpy(detail::access::inside(entry), &converted, sizeof(value));
    } else if constexpr (suits) {
      return detail::transfers::bytes(source);
    }
    return 0;
  }

  template <detail::stage_entry Entry, class Source>
  __device__ __forceinline__ static void start_load(Entry& entry, const Source& source,
                                                    std::uint64_t& full) {
    if constexpr (tile_type<Entry> && region<Source>) {
      const tile_view<Entry> tile = detail::view_in_ring(entry);
      detail::transfers::load(source, detail::matching_place(tile, source),
                              detail::shared_address(&full));
    }
  }

  Stages& storage_;
  detail::ring_position<Stages::count> next_;
  bool issues_loads_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
