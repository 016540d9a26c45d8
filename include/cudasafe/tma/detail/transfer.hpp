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

template <class T>
concept tile_or_view = requires { typename tile_view_of<T>::tile_type; };

// The tile that has the shape of a view, and the element type and swizzle of the whole.
template <class View>
using tile_like = tma::tile<typename View::value_type, typename View::extents_type,
                            View::tile_type::swizzle_mode>;

// Whether TMA can treat a view as a tile of its own, but for the distance between its panels.
template <class View>
__host__ __device__ consteval bool require_transferable() {
  using whole = layout_of<typename View::tile_type>;
  using extents = View::extents_type;
  constexpr std::size_t rows = rows_of<extents>();
  constexpr bool fits =
      extents::static_extent(extents::rank() - 1) % whole::panel_columns == 0 &&
      (rows == whole::rows || rows * whole::panel_row_bytes % whole::alignment == 0);
  constexpr bool same_panels = [] {
    if constexpr (fits) return layout_of<tile_like<View>>::panel_columns == whole::panel_columns;
    return false;
  }();
  static_assert(same_panels,
                "cudasafe: TMA copies part of a tile only in whole panels, and in multiples of 8 "
                "rows if it is swizzled, or else of 128 bytes");
  return same_panels;
}

// Checks that the tile or view matches the region, and returns where it lies.
template <tile_or_view Tile, tma::region Region>
__device__ __forceinline__ tile_place matching_place(Tile& tile, const Region& region) {
  using view = tile_view_of<Tile>;
  using whole = layout_of<typename view::tile_type>;
  if constexpr (require_transferable<view>()) {
    using layout = layout_of<tile_like<view>>;
    static_assert(Region::template require_tile<tile_like<view>>());
    expect(transfers::bytes(region) <= layout::payload_bytes, "the span is longer than the tile",
           {"bytes", transfers::bytes(region)}, {"tile bytes", layout::payload_bytes});
  }
  const view elements = tile.view();
  const tile_position& part = access::inside(elements);
  part.lease.expect_held();
  return {part.address + whole::unswizzled_offset(part.row, part.column), whole::panel_bytes};
}

// The address of the 16 bytes at `column` of `row`, in a tile of this layout that lies at `place`.
template <class Layout>
__device__ __forceinline__ std::uint32_t chunk_address(tile_place place, std::uint32_t row,
                                                       std::uint32_t column) {
  return place.address + column / Layout::panel_columns * place.panel_bytes +
         Layout::offset(row, column % Layout::panel_columns);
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
