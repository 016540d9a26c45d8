// The tile checks, proxy fences and mbarrier wait that barriers, pipelines and stores share.
#pragma once

#include <cuda/ptx>
#include <cudasafe/core/detail/timeout.hpp>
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

// Satisfied by a tile, or by a view that covers a whole tile.
template <class T>
concept whole_tile = std::is_same_v<typename tile_view_of<T>::extents_type,
                                    typename tile_view_of<T>::tile_type::extents_type>;

// Checks that the tile matches the region, and returns the tile's shared-memory address.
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

// TMA and wgmma access shared memory through the async proxy. This fence orders the thread's
// ordinary (generic proxy) accesses with theirs.
__device__ inline void fence_async_proxy() {
  cuda::ptx::fence_proxy_async(cuda::ptx::space_shared);
}

// Orders the thread's next transfer after everything that its team has written to global memory,
// with ordinary stores or with TMA. The issuing thread calls it after the team has synchronized.
__device__ inline void order_after_global_writes() {
  cuda::ptx::fence_proxy_async(cuda::ptx::space_global);
  cuda::ptx::cp_async_bulk_wait_group(cuda::ptx::n32_t<0>{});
}

// Waits for the mbarrier phase with this parity to complete. Checked builds trap after a timeout.
__device__ __forceinline__ void wait_for_phase(std::uint64_t& barrier, std::uint32_t phase,
                                               const char* timeout_message, std::uint32_t stage) {
  spin_until([&] { return cuda::ptx::mbarrier_try_wait_parity(&barrier, phase); }, timeout_message,
             {"stage", stage});
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
