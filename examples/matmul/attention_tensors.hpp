// What the attention kernels share: their tensors, masks and scale.
#pragma once

#include <cuda_bf16.h>

#include <cmath>
#include <cudasafe/wgmma.hpp>
#include <numbers>
#include <stdexcept>

namespace attention {

namespace cs = cudasafe;
namespace tma = cudasafe::tma;
namespace wgmma = cudasafe::wgmma;
using bf16 = __nv_bfloat16;

/// Selects the keys that a query attends to: all of them, or those up to its own position.
enum class mask : std::uint8_t { none, causal };

/// A (batch, sequence, head, dimension) tensor, written (B, S, H, D).
using tensor = cs::device_mdspan<bf16, cs::dims<4>, cs::pitched>;
using const_tensor = cs::device_mdspan<const bf16, cs::dims<4>, cs::pitched>;

/// One number for each query of each head, as (B, H, S).
using statistics = cs::device_mdspan<float, cs::dims<3>, cs::pitched>;

/// Maps for tiles of (positions, dimensions) within one head.
template <tma::tile_type Tile>
using load_map = tma::tensor_map<tma::tiled, Tile, 4, tma::axes<1, 3>>;
template <tma::tile_type Tile>
using store_map = tma::store_map<Tile, 4, tma::axes<1, 3>>;

/// The factor that turns a product of a query and a key into a power of two.
template <int D>
  requires(D == 64 || D == 128)
inline constexpr float score_scale =
    std::numbers::log2e_v<float> / (D == 64 ? 8 : 8 * std::numbers::sqrt2_v<float>);

/// Throws unless the tensors suit each other, as `forward` describes.
inline void check_shapes(const_tensor q, const_tensor k, const_tensor v, const_tensor out) {
  constexpr int longest = 1 << 30;
  if (v.shape() != k.shape() || out.shape() != q.shape() || k.extent(0) != q.extent(0) ||
      k.extent(3) != q.extent(3) || (q.extent(3) != 64 && q.extent(3) != 128) ||
      cs::max(q.extent(1), k.extent(1)) > longest ||
      (!q.empty() && (k.empty() || q.extent(2) % k.extent(2) != 0))) {
    throw std::invalid_argument(
        "attention takes Q and the output as (B, S, H, D), and K and V as (B, S', H', D), where D "
        "is "
        "64 or 128, H' divides H, and S' is 1 to 2^30");
  }
}

}  // namespace attention
