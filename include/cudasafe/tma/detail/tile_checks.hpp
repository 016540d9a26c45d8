// What checked builds do to a tile round a transfer, to find threads and multiplies that it races
// with.
#pragma once

#include <cudasafe/core/detail/poison.hpp>
#include <cudasafe/tma/detail/transfer.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Overwrites the start of every eighth row in each panel, which is where a multiply samples its
// operands. So a multiply that still reads the tile notices, however late the load lands. The
// thread that issues the load does it, because racecheck follows no other thread's order through
// its arrival.
template <class Layout>
__device__ __forceinline__ void mark_as_overwritten([[maybe_unused]] tile_place tile) {
#if CUDASAFE_CHECKED && defined(__CUDA_ARCH_FEAT_SM90_ALL)
  if constexpr (Layout::span != 0) {
    constexpr std::uint32_t groups = (Layout::rows + 7) / 8;
    for (std::uint32_t i = 0; i < groups * Layout::panels; ++i) {
      *static_cast<std::uint32_t*>(__cvta_shared_to_generic(chunk_address<Layout>(
          tile, i % groups * 8, i / groups * Layout::panel_columns))) = poison_word;
    }
    fence_async_proxy();
  }
#endif
}

// Compares a tile before and after a store. Only threads outside the team can change it meanwhile,
// so a store by the whole block needs no comparison. The team's first warp does the work.
template <class Layout>
class stored_tile_check {
 public:
  // The team must have synchronized.
  __device__ __forceinline__ stored_tile_check(tile_place tile, std::uint32_t bytes,
                                               const tma::team& members)
      : tile_(tile),
        chunks_(bytes / chunk_bytes),
        compares_(CUDASAFE_CHECKED && members.size() < static_cast<int>(threads_in_block()) &&
                  members.thread_rank() < static_cast<int>(warp_threads)),
        before_(compares_ ? checksum() : 0) {}

  __device__ __forceinline__ void expect_unchanged(const tma::team& members) const {
    if (!compares_) return;
    // Watched writers run far apart.
    if constexpr (CUDASAFE_SANITIZE) ptx::sleep_nanoseconds(50'000);
    __syncwarp();
    expect(checksum() == before_,
           "a thread outside the team wrote a tile while it was stored; store with all its writers",
           {"threads in the team", members.size()}, {"block", threads_in_block()});
  }

 private:
  [[nodiscard]] __device__ __forceinline__ std::uint32_t checksum() const {
    constexpr std::uint32_t in_row = Layout::row_bytes / chunk_bytes;
    std::uint32_t sum = 0;
#pragma unroll 4
    for (std::uint32_t i = lane(); i < chunks_; i += warp_threads) {
      const uint4 words = *static_cast<const uint4*>(__cvta_shared_to_generic(
          chunk_address<Layout>(tile_, i / in_row, i % in_row * (Layout::columns / in_row))));
      for (const std::uint32_t word : {words.x, words.y, words.z, words.w})
        sum = __funnelshift_l(sum, sum, 5) * 0x9E3779B1 + word;
    }
    return sum;
  }

  tile_place tile_;
  std::uint32_t chunks_;
  bool compares_;
  std::uint32_t before_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
