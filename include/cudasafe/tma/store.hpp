// Stores from tiles. Other code sees their results once the kernel has ended.
#pragma once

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

// Has one of the team's threads call `issue`, once all that the team wrote is visible to TMA.
template <class Issue>
__device__ __forceinline__ void start_store(const tma::team& members, Issue issue) {
  fence_shared_for_async();
  members.sync();
  members.in_one_thread([&] {
    issue();
    cuda::ptx::cp_async_bulk_commit_group();
  });
}

// Returns once all but the team's newest `Pending` stores have finished reading their tiles.
template <int Pending>
__device__ __forceinline__ void finish_reads(const tma::team& members) {
  members.in_one_thread(
      [] { cuda::ptx::cp_async_bulk_wait_group_read(cuda::ptx::n32_t<Pending>{}); });
  members.sync();
}

// Comes after all that the team has written, by any means, and frees the tile before it returns.
template <class Issue>
__device__ __forceinline__ void store_in_order(const tma::team& members, Issue issue) {
  start_store(members, [&] {
    follow_global_writes();
    issue();
  });
  finish_reads<0>(members);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Stores `source` to `target`, after the team's earlier writes. The whole team calls it, and may
/// reuse the tile when it returns.
template <detail::whole_tile Tile, region Region>
__device__ __forceinline__ void store(Tile&& source, const Region& target,
                                      const team& members = {}) {
  const std::uint32_t address = detail::matching_address(source, target);
  detail::store_in_order(members, [&] { detail::transfers::store(target, address); });
}

/// Like `store`, but combines each element with the tensor's, atomically. It takes no cache hint.
template <reduction Reduction, detail::whole_tile Tile, region Region>
__device__ __forceinline__ void reduce(Tile&& source, const Region& target,
                                       const team& members = {}) {
  const std::uint32_t address = detail::matching_address(source, target);
  using value = detail::tile_view_of<Tile>::value_type;
  detail::store_in_order(members, [&] {
    detail::transfers::reduce(target, address, detail::reduction_tag<Reduction, value>());
  });
}

/// The shared memory behind a `store_pipeline`: `Stages` tiles.
template <std::size_t Stages, tile_type Tile>
class store_stages {
  static_assert(Stages >= 1, "cudasafe: a pipeline needs at least one stage");
  friend struct detail::access;
  Tile inside_[Stages];
};

/// Fills one tile while earlier ones are being stored, in no particular order. Every thread of the
/// team makes every call.
template <std::size_t Stages, tile_type Tile>
class store_pipeline {
 public:
  /// Uses `stages`, which no other team may.
  __device__ explicit store_pipeline(store_stages<Stages, Tile>& stages, team members = {})
      : stages_(stages), team_(members) {}
  store_pipeline(const store_pipeline&) = delete;
  store_pipeline& operator=(const store_pipeline&) = delete;

  /// Waits until the tiles have been read, so that the block cannot end under them.
  __device__ ~store_pipeline() { detail::finish_reads<0>(team_); }

  /// Waits for a free tile, calls `write(tile_view)`, and starts storing that tile to `target`.
  template <region Region, class Write>
  __device__ __forceinline__ void store(const Region& target, Write&& write) {
    const std::uint32_t address = fill(target, write);
    detail::start_store(team_, [&] { detail::transfers::store(target, address); });
  }

  /// Like `store`, but combines each element with the tensor's.
  template <reduction Reduction, region Region, class Write>
  __device__ __forceinline__ void reduce(const Region& target, Write&& write) {
    const std::uint32_t address = fill(target, write);
    detail::start_store(team_, [&] {
      detail::transfers::reduce(target, address,
                                detail::reduction_tag<Reduction, typename Tile::value_type>());
    });
  }

 private:
  template <region Region, class Write>
  __device__ __forceinline__ std::uint32_t fill(const Region& target, Write& write) {
    Tile& next = detail::access::inside(stages_)[next_];
    next_ = next_ + 1 == Stages ? 0 : next_ + 1;
    detail::finish_reads<Stages - 1>(team_);
    write(next.view());
    return detail::matching_address(next, target);
  }

  store_stages<Stages, Tile>& stages_;
  team team_;
  std::uint32_t next_ = 0;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
