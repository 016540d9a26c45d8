// The base class of all regions, and the interface through which transfers use them.
#pragma once

#include <concepts>
#include <cstdint>
#include <cudasafe/core/config.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct region_base {};

template <class T>
inline constexpr bool is_multicast = false;
template <std::derived_from<region_base> Region>
inline constexpr bool is_multicast<Region> = Region::is_multicast;

// Where a transfer's tile lies in shared memory. Part of a taller tile has that tile's distance
// between panels.
struct tile_place {
  std::uint32_t address = 0;
  std::uint32_t panel_bytes = 0;
};

// Regions keep these operations private, because they take raw shared-memory addresses and do not
// synchronize. This struct is their only friend.
struct transfers {
  template <std::derived_from<region_base> Region>
  __device__ __forceinline__ static std::uint32_t bytes(const Region& region) {
    return region.bytes();
  }
  template <std::derived_from<region_base> Region>
  __device__ __forceinline__ static void load(const Region& source, tile_place tile,
                                              std::uint32_t barrier) {
    source.load(tile, barrier);
  }
  template <std::derived_from<region_base> Region>
  __device__ __forceinline__ static void prefetch(const Region& source) {
    source.prefetch();
  }
  template <std::derived_from<region_base> Region>
  __device__ __forceinline__ static void store(const Region& target, tile_place tile) {
    target.store(tile);
  }
  template <std::derived_from<region_base> Region, class Team>
  __device__ __forceinline__ static void store_by_threads(const Region& target, tile_place tile,
                                                          const Team& members) {
    target.store_by_threads(tile, members);
  }
  template <std::derived_from<region_base> Region, class Operation>
  __device__ __forceinline__ static void reduce(const Region& target, tile_place tile,
                                                Operation operation) {
    target.reduce(tile, operation);
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
