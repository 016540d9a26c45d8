// The first step from minimal_gemm.hpp: loads overlap multiplies. One warp feeds a pipeline, and
// two warpgroups each multiply half of a larger tile.
#pragma once

#include <cuda_bf16.h>

#include <cudasafe/wgmma.hpp>
#include <stdexcept>

namespace pipelined {

namespace cs = cudasafe;
namespace tma = cudasafe::tma;
namespace wgmma = cudasafe::wgmma;
using bf16 = __nv_bfloat16;

using a_tile = tma::swizzled_tile<bf16, 128, 64>;
using b_tile = tma::swizzled_tile<bf16, 256, 64>;
using c_tile = tma::swizzled_tile<bf16, 64, 256>;
using a_map = tma::tensor_map<tma::tiled, a_tile>;
using b_map = tma::tensor_map<tma::tiled, b_tile>;
inline constexpr int consumers = 2;
inline constexpr int threads = wgmma::specialized_threads<consumers>;

struct storage {
  tma::stages<3, a_tile, b_tile> operands;
  c_tile results[consumers];
};

static __global__ void __launch_bounds__(threads, 1)
    kernel(const __grid_constant__ a_map a, const __grid_constant__ b_map b,
           const __grid_constant__ tma::store_map<c_tile> c, cs::shared_ref<storage> shared) {
  const tma::pipeline pipeline(shared->operands, 4 * consumers);
  const int steps = cs::narrow<int>(a.tile_counts()[1]);

  const auto produce = [&] {
    pipeline.produce([&](auto& producer) {
      for (int k = 0; k < steps; ++k)
        producer.load(tma::tile_at(a, {blockIdx.x, k}), tma::tile_at(b, {blockIdx.y, k}));
    });
  };

  const auto consume = [&](wgmma::warpgroup& group) {
    auto consumer = pipeline.make_consumer();
    wgmma::accumulator<64, 256> sum(group);
    wgmma::main_loop(sum, consumer, steps, [&](auto x, auto y) {
      return wgmma::product{x.template sub<64, 64>(group.index()), wgmma::transposed(y)};
    });
    c_tile& result = shared->results[group.index()];
    sum.store(result);
    tma::store(result, tma::tile_at(c, {cs::block_index() * consumers + group.index(), blockIdx.y}),
               group.team());
  };
  wgmma::specialize<consumers>(produce, consume);
}

/// Multiplies `a` (M, K) by the transpose of `b` (N, K) into `c` (M, N).
inline void gemm(cs::stream_ref stream, cs::device_mdspan<const bf16, cs::dims<2>> a,
                 cs::device_mdspan<const bf16, cs::dims<2>> b,
                 cs::device_mdspan<bf16, cs::dims<2>> c) {
  if (a.extent(1) != b.extent(1) || c.shape() != cs::coords{a.extent(0), b.extent(0)})
    throw std::invalid_argument("gemm takes A as (M, K), B as (N, K) and C as (M, N)");
  const a_map x(a);
  const b_map y(b);
  cs::launch(stream, {cs::blocks{x.tile_counts()[0], y.tile_counts()[0]}, cs::threads{threads}},
             kernel, x, y, tma::store_map<c_tile>(c), cs::shared<storage>());
}

}  // namespace pipelined
