// Converts a cache hint to the L2 cache policy operand of a bulk copy.
#pragma once

#include <cudasafe/detail/ptx/bulk_copy.hpp>
#include <cudasafe/tma/region.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

__device__ __forceinline__ ptx::cache_policy policy_for(tma::cache hint) {
  return hint == tma::cache::evict_first  ? ptx::evict_first()
         : hint == tma::cache::evict_last ? ptx::evict_last()
                                          : ptx::evict_normal();
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
