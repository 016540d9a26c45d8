// Declares `tile_order`, another name for `tile_scheduler`.
#pragma once

#include <cudasafe/wgmma/tile_scheduler.hpp>

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// Another name for `tile_scheduler`.
using tile_order = tile_scheduler;

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma
