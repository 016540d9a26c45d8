// The base class of all regions, and the interface through which transfers use them.
#pragma once

#include <concepts>
#include <cstdint>
#include <cudasafe/core/config.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct region_base {};

// Regions keep these operations private, because they take raw shared-memory addresses and do not
// synchronize. This struct is their only friend.
struct transfers {
  template <std::derived_from<region_base> Region>
  __device__ __forceinline__ static std::uint32_t bytes(const Region& region) {
    return region.bytes();
  }
  template <std::derived_from<region_base> Region>
  __device__ __forceinline__ static void load(const Region& source, std::uint32_t tile,
                                              std::uint32_t barrier) {
    source.load(tile, barrier);
  }
  template <std::derived_from<region_base> Region>
  __device__ __forceinline__ static void prefetch(const Region& source) {
    source.prefetch();
  }
  template <std::derived_from<region_base> Region>
  __device__ __forceinline__ static void store(const Region& target, std::uint32_t tile) {
    target.store(tile);
  }
  template <std::derived_from<region_base> Region, class Operation>
  __device__ __forceinline__ static void reduce(const Region& target, std::uint32_t tile,
                                                Operation operation) {
    target.reduce(tile, operation);
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
