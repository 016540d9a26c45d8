// Named ranges for profilers such as Nsight Systems.
#pragma once

#include <cudasafe/core/version.hpp>
// NVTX is header-only, but some toolkit packages leave it out.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

namespace cudasafe::inline CUDASAFE_ABI {

/// Shows a scope of host code as a named range on a profiler's timeline.
class nvtx_range {
 public:
  /// Opens a range that ends when this object is destroyed.
  explicit nvtx_range([[maybe_unused]] const char* name) noexcept { nvtxRangePushA(name); }
  nvtx_range(const nvtx_range&) = delete;
  nvtx_range& operator=(const nvtx_range&) = delete;
  ~nvtx_range() { nvtxRangePop(); }
};

}  // namespace cudasafe::inline CUDASAFE_ABI
#endif
