// The ways to divide a product's K axis among blocks, when there are too few tiles to fill the GPU.
#pragma once

#include <cudasafe/core/index64.hpp>

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// Says which tiles a `split_plan` divides along K, and how. The default divides none.
struct k_split {
  /// The number of equal parts of each divided tile, or 0 to share the steps of them all evenly
  /// among the blocks of a wave.
  index64 parts = 1;
  /// The number of blocks that run at once. Tiles that fill such waves stay whole. With 0, every
  /// tile is divided.
  index64 wave = 0;
};

/// Split-K: divides tiles into `parts` along K. With a `wave`, only the tiles of the last, partly
/// filled wave of that many blocks are divided.
[[nodiscard]] constexpr k_split split_k(index64 parts, index64 wave = 0) noexcept {
  return {parts, wave};
}

/// Stream-K: shares the steps of the last, partly filled wave evenly among `wave` blocks, which is
/// usually the number of multiprocessors.
[[nodiscard]] constexpr k_split stream_k(index64 wave) noexcept { return {0, wave}; }

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma
