// The steps that barriers, pipelines and stores share.
#pragma once

#include <cuda/ptx>
#include <cudasafe/tma/region.hpp>
#include <cudasafe/tma/team.hpp>
#include <cudasafe/tma/transfer.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
struct view_of_tile {};
template <tma::tile_type Tile>
struct view_of_tile<Tile> {
  using type = tma::tile_view<Tile>;
};
template <tma::tile_type Tile, tma::static_extents Extents>
struct view_of_tile<tma::tile_view<Tile, Extents>> {
  using type = tma::tile_view<Tile, Extents>;
};
template <tma::tile_type Tile, tma::static_extents Extents>
struct view_of_tile<const tma::tile_view<Tile, Extents>>
    : view_of_tile<tma::tile_view<Tile, Extents>> {};

template <class T>
using tile_view_of = view_of_tile<std::remove_reference_t<T>>::type;

// A tile, or a view of all of one.
template <class T>
concept whole_tile = std::is_same_v<typename tile_view_of<T>::extents_type,
                                    typename tile_view_of<T>::tile_type::extents_type>;

template <whole_tile Tile, tma::region Region>
__device__ __forceinline__ std::uint32_t matching_address(Tile& tile, const Region& region) {
  using type = tile_view_of<Tile>::tile_type;
  static_assert(Region::template require_tile<type>());
  expect(transfers::bytes(region) <= layout_of<type>::payload_bytes,
         "the span is longer than the tile", {"bytes", transfers::bytes(region)},
         {"tile bytes", layout_of<type>::payload_bytes});
  const auto view = tile.view();
  return access::inside(view).address;
}

// Ordinary accesses to shared memory, and those of TMA and the tensor cores, are ordered only by
// this.
__device__ inline void fence_shared_for_async() {
  cuda::ptx::fence_proxy_async(cuda::ptx::space_shared);
}

// In the issuing thread, after a sync: orders its next transfer after all that the team has written
// to global memory, with ordinary stores or with TMA.
__device__ inline void follow_global_writes() {
  cuda::ptx::fence_proxy_async(cuda::ptx::space_global);
  cuda::ptx::cp_async_bulk_wait_group(cuda::ptx::n32_t<0>{});
}

__device__ __forceinline__ void wait_for_phase(std::uint64_t& barrier, std::uint32_t phase,
                                               [[maybe_unused]] const char* complaint,
                                               [[maybe_unused]] std::uint32_t stage) {
#if CUDASAFE_CHECKED
  constexpr std::uint64_t patience = CUDASAFE_WAIT_SECONDS * 1'000'000'000ULL;
  for (std::uint64_t start = 0; !cuda::ptx::mbarrier_try_wait_parity(&barrier, phase);) {
    const std::uint64_t now = cuda::ptx::get_sreg_globaltimer();
    if (start == 0) start = now;
    expect(now - start < patience, complaint, {"stage", stage}, {"seconds", CUDASAFE_WAIT_SECONDS});
  }
#else
  while (!cuda::ptx::mbarrier_try_wait_parity(&barrier, phase)) {
  }
#endif
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
