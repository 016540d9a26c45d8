// The fences, commits and waits around a TMA store or reduction.
#pragma once

#include <cuda/ptx>
#include <cudasafe/tma/detail/transfer.hpp>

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

// Makes the team's shared-memory writes visible to the async proxy. Then one thread calls `issue`,
// and commits its stores as a bulk async-group.
template <class Issue>
__device__ __forceinline__ void start_store(const tma::team& members, Issue issue) {
  fence_async_proxy();
  members.sync();
  members.in_one_thread([&] {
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

// Issues a store after all of the team's earlier writes, whether ordinary or by TMA, and waits
// until the tile has been read.
template <class Issue>
__device__ __forceinline__ void store_in_order(const tma::team& members, Issue issue) {
  start_store(members, [&] {
    order_after_global_writes();
    issue();
  });
  wait_for_store_reads<0>(members);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
