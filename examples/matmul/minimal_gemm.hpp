// The simplest way to compute C = A * transpose(B) in bf16. One warpgroup loads a pair of tiles,
// multiplies them, and repeats.
#pragma once

#include <cuda_bf16.h>

#include <cudasafe/wgmma.hpp>

namespace minimal {

namespace cs = cudasafe;
namespace tma = cudasafe::tma;
namespace wgmma = cudasafe::wgmma;
using bf16 = __nv_bfloat16;

inline constexpr int side = 64;
using tile = tma::swizzled_tile<bf16, side, side>;
using load_map = tma::tensor_map<tma::tiled, tile>;

static __global__ void kernel(const __grid_constant__ load_map a,
                              const __grid_constant__ load_map b,
                              const __grid_constant__ tma::store_map<tile> c) {
  __shared__ tile a_tile;
  __shared__ tile b_tile;
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
  wgmma::warpgroup group;
  wgmma::accumulator<side, side> sum(group);

  for (int k = 0; k < a.tile_counts()[1]; ++k) {
    barrier.load(a_tile, tma::tile_at(a, {blockIdx.x, k}));
    barrier.load(b_tile, tma::tile_at(b, {blockIdx.y, k}));
    barrier.wait();
    sum.multiply(a_tile, wgmma::transposed(b_tile));
  }
  __syncthreads();
  sum.store(a_tile);
  tma::store(a_tile, tma::tile_at(c, {blockIdx.x, blockIdx.y}));
}

/// Multiplies `a` (M, K) by the transpose of `b` (N, K) into `c` (M, N).
inline void gemm(cs::stream_ref stream, cs::device_mdspan<const bf16, cs::dims<2>> a,
                 cs::device_mdspan<const bf16, cs::dims<2>> b,
                 cs::device_mdspan<bf16, cs::dims<2>> c) {
  const tma::store_map<tile> out(c);
  const auto [rows, columns] = out.tile_counts();
  cs::launch(stream, {cs::blocks{rows, columns}, cs::threads{128}}, kernel, load_map(a),
             load_map(b), out);
}

}  // namespace minimal
