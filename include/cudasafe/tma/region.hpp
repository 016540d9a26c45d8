// Regions, which name the global-memory side of a TMA transfer, and the options of a transfer.
#pragma once

#include <concepts>
#include <cstdint>
#include <cudasafe/tma/detail/region_base.hpp>
#include <cudasafe/tma/map_ref.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// The L2 eviction priority of a transfer's data.
enum class cache : std::uint8_t { normal, evict_first, evict_last };

/// The operation with which `reduce` combines a tile's elements with the tensor's.
enum class reduction : std::uint8_t { add, min, max, bit_and, bit_or, bit_xor };

/// Satisfied by the results of `tile_at`, `tile_from`, `pixels_from` and `bulk`, which name the
/// global-memory side of a transfer.
template <class T>
concept region = std::derived_from<T, detail::region_base>;

/// Prefetches a region into L2. Call it from one thread.
template <region Region>
__device__ void prefetch(const Region& source) {
  detail::transfers::prefetch(source);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
