// One-dimensional bulk copies (cp.async.bulk), which need no tensor map.
#pragma once

#include <cudasafe/tma/detail/bulk_region.hpp>
#include <cudasafe/tma/region.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Returns a span as a region. It is copied to or from the start of a tile, which must be
/// unswizzled and contiguous.
///
/// @pre The span starts and ends at multiples of 16 bytes, and is no longer than the tile. Checked
///   builds trap otherwise.
///
/// ```cpp
/// barrier.load(target, tma::bulk(run));
/// ```
template <element T>
[[nodiscard]] __device__ detail::bulk_region<T> bulk(device_span<T> elements,
                                                     cache hint = cache::normal) {
  return {elements, hint};
}

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
