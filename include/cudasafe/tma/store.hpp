// TMA stores and reductions, from tiles to global memory. Ordinary loads are guaranteed to see the
// results only after the kernel has ended.
#pragma once

#include <cudasafe/tma/detail/store_steps.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Synchronizes the team, and stores the tile or view `source` to the region `target`. The store is
/// ordered after the team's earlier writes to shared and global memory. It returns once TMA has
/// read the tile, so the tile can be reused at once.
///
/// @pre Every thread of `members` calls it. The default team is the whole block.
/// @pre Threads outside the team that wrote the tile have synchronized with it. Checked builds trap
///   if the tile changes during the store.
/// @pre The region has no negative coordinate. Checked builds trap otherwise.
/// @pre `target` comes from a `store_map` of this tile type, or from `bulk`. Otherwise the call
///   does not compile.
///
/// ```cpp
/// tma::store(result, tma::tile_at(out, {i, j}));
/// ```
template <detail::tile_or_view Tile, region Region>
__device__ __forceinline__ void store(Tile&& source, const Region& target,
                                      const team& members = {}) {
  detail::store_in_order(source, target, members,
                         [&](detail::tile_place tile) { detail::transfers::store(target, tile); });
}

/// Like `store`, but atomically combines each element with the one in the tensor. The region must
/// come from a `store_map`, and its cache hint is ignored.
///
/// ```cpp
/// tma::reduce<tma::reduction::add>(tile, tma::tile_at(map, last));
/// ```
template <reduction Reduction, detail::tile_or_view Tile, region Region>
__device__ __forceinline__ void reduce(Tile&& source, const Region& target,
                                       const team& members = {}) {
  using value = detail::tile_view_of<Tile>::value_type;
  detail::store_in_order(source, target, members, [&](detail::tile_place tile) {
    detail::transfers::reduce(target, tile, detail::reduction_tag<Reduction, value>());
  });
}

/// The shared memory of a `store_pipeline`, which holds `Stages` tiles.
template <std::size_t Stages, tile_type Tile>
class store_stages {
  static_assert(Stages >= 1, "cudasafe: a pipeline needs at least one stage");
  friend struct detail::access;
  Tile inside_[Stages];
};

/// Lets a team fill one tile while TMA is still storing earlier ones, as in a GEMM's epilogue. The
/// stores are not ordered with each other, or after the kernel's other writes to global memory.
/// Every thread of the team must construct it and make every call.
///
/// ```cpp
/// tma::store_pipeline results(shared->results[group.index()], group.team());
/// // ...
/// results.store(tma::tile_at(c, {i * consumers + group.index(), j * strips + strip}),
///               [&](auto tile) { sum.store(tile, strip); });
/// ```
template <std::size_t Stages, tile_type Tile>
class store_pipeline {
 public:
  /// Creates a pipeline over `stages`.
  ///
  /// @pre `stages` is in shared memory, and no other team uses it.
  __device__ explicit store_pipeline(store_stages<Stages, Tile>& stages, team members = {})
      : stages_(stages), team_(members) {}
  store_pipeline(const store_pipeline&) = delete;
  store_pipeline& operator=(const store_pipeline&) = delete;

  /// Waits until TMA has read every tile, so that the block cannot exit while a store still reads
  /// its shared memory.
  __device__ ~store_pipeline() { detail::wait_for_store_reads<0>(team_); }

  /// Waits for a free tile, calls `write(tile_view)` to fill it, and starts storing it to `target`.
  /// The view must not be used after `write` returns, and checked builds trap if it is.
  template <region Region, class Write>
  __device__ __forceinline__ void store(const Region& target, Write&& write) {
    const detail::tile_place tile = fill(target, write);
    detail::start_store(team_, target, tile, [&] { detail::transfers::store(target, tile); });
  }

  /// Like `store`, but atomically combines each element with the one in the tensor.
  template <reduction Reduction, region Region, class Write>
  __device__ __forceinline__ void reduce(const Region& target, Write&& write) {
    const detail::tile_place tile = fill(target, write);
    detail::start_store(team_, target, tile, [&] {
      detail::transfers::reduce(target, tile,
                                detail::reduction_tag<Reduction, typename Tile::value_type>());
    });
  }

 private:
  template <region Region, class Write>
  __device__ __forceinline__ detail::tile_place fill(const Region& target, Write& write) {
    Tile& next = detail::access::inside(stages_)[next_];
    auto view = next.view();
    const std::uint32_t lease = leases_.grant();
    detail::access::inside(view).lease = {&leases_, lease};
    next_ = next_ + 1 == Stages ? 0 : next_ + 1;
    detail::wait_for_store_reads<Stages - 1>(team_);
    write(static_cast<tile_view<Tile>&&>(view));
    leases_.end(lease);
    detail::fence_async_proxy();
    detail::access::inside(team_).sync();
    return detail::matching_place(next, target);
  }

  store_stages<Stages, Tile>& stages_;
  team team_;
  std::uint32_t next_ = 0;
  detail::lease_book leases_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
