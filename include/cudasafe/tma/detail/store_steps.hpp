// The fences, commits and waits around a TMA store or reduction.
#pragma once

#include <cuda/ptx>
#include <cudasafe/tma/detail/tile_checks.hpp>
#include <cudasafe/tma/row_limit.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <tma::reduction Reduction, tma::tile_element T>
__device__ auto reduction_tag() {
  using enum tma::reduction;
  constexpr bool word = std::is_integral_v<T> && sizeof(T) >= 4;
  constexpr bool half = one_of<T, __half, __nv_bfloat16>;
  static_assert(
      Reduction == add
          ? half || std::is_same_v<T, float> || (word && (sizeof(T) == 4 || std::is_unsigned_v<T>))
      : Reduction == min || Reduction == max ? half || word
                                             : word,
      "cudasafe: TMA adds float, 16-bit floats, 32-bit integers and uint64; takes the min or max "
      "of 16-bit floats and of 32- and 64-bit integers; and combines the bits of those integers");
  if constexpr (Reduction == add)
    return cuda::ptx::op_add;
  else if constexpr (Reduction == min)
    return cuda::ptx::op_min;
  else if constexpr (Reduction == max)
    return cuda::ptx::op_max;
  else if constexpr (Reduction == bit_and)
    return cuda::ptx::op_and_op;
  else if constexpr (Reduction == bit_or)
    return cuda::ptx::op_or_op;
  else
    return cuda::ptx::op_xor_op;
}

// One thread calls `issue`, and commits its stores as a bulk async-group. The group counts even if
// the threads store the tile instead. The team must have synchronized in this call.
template <tma::region Region, class Issue>
__device__ __forceinline__ void start_store(const tma::team& members, const Region& target,
                                            tile_place tile, Issue issue) {
  if constexpr (has_row_limit<Region>) transfers::store_by_threads(target, tile, members);
  access::inside(members).in_one_thread([&] {
    issue();
    cuda::ptx::cp_async_bulk_commit_group();
  });
}

// Waits until all of the team's stores, except the newest `Pending`, have read their tiles.
template <int Pending>
__device__ __forceinline__ void wait_for_store_reads(const tma::team& members) {
  members.in_one_thread(
      [] { cuda::ptx::cp_async_bulk_wait_group_read(cuda::ptx::n32_t<Pending>{}); });
  members.sync();
}

// Calls `issue(place)` after all of the team's earlier writes, whether ordinary or by TMA, and
// waits until the tile has been read.
template <tile_or_view Tile, tma::region Region, class Issue>
__device__ __forceinline__ void store_in_order(Tile& source, const Region& target,
                                               const tma::team& members, Issue issue) {
  const tile_place tile = matching_place(source, target);
  if constexpr (has_row_limit<Region>) members.in_one_thread([] { order_after_global_writes(); });
  fence_async_proxy();
  members.sync();
  const stored_tile_check<layout_of<tile_like<tile_view_of<Tile>>>> check(
      tile, transfers::bytes(target), members);
  start_store(members, target, tile, [&] {
    order_after_global_writes();
    issue(tile);
  });
  const present_team& present = access::inside(members);
  present.in_one_thread([] { cuda::ptx::cp_async_bulk_wait_group_read(cuda::ptx::n32_t<0>{}); });
  check.expect_unchanged(members);
  present.sync();
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
