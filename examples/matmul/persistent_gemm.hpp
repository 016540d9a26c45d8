// The second step from minimal_gemm.hpp, which matches cuBLAS on large shapes. Blocks loop over
// tiles, so the next tile's loads overlap this one's stores. Pairs of blocks share B by multicast,
// and the result leaves in strips, which makes room for a fourth stage.
#pragma once

#include <cuda_bf16.h>

#include <cudasafe/wgmma.hpp>
#include <stdexcept>

namespace persistent {

namespace cs = cudasafe;
namespace tma = cudasafe::tma;
namespace wgmma = cudasafe::wgmma;
using bf16 = __nv_bfloat16;

using a_tile = tma::swizzled_tile<bf16, 128, 64>;
using b_tile = tma::swizzled_tile<bf16, 256, 64>;
using c_strip = tma::swizzled_tile<bf16, 64, 64>;
using a_map = tma::tensor_map<tma::tiled, a_tile>;
using b_map = tma::tensor_map<tma::tiled, b_tile, 2, tma::multicast<2>>;
inline constexpr int strips = 4;
inline constexpr int consumers = 2;
inline constexpr int threads = wgmma::specialized_threads<consumers>;

struct storage {
  tma::stages<4, a_tile, b_tile> operands;
  tma::store_stages<2, c_strip> results[consumers];
};

static __global__ void __launch_bounds__(threads, 1)
    kernel(const __grid_constant__ a_map a, const __grid_constant__ b_map b,
           const __grid_constant__ tma::store_map<c_strip> c,
           const __grid_constant__ wgmma::tile_scheduler scheduler,
           cs::shared_ref<storage> shared) {
  const tma::pipeline pipeline(shared->operands, 4 * consumers, tma::whole_cluster);
  const int steps = cs::narrow<int>(a.tile_counts()[1]);
  cs::wait_for_previous_kernel();
  cs::allow_next_kernel();

  const auto produce = [&] {
    pipeline.produce([&](auto& producer) {
      for (const auto [i, j] : scheduler) {
        for (int k = 0; k < steps; ++k)
          producer.load(tma::tile_at(a, {i, k}), tma::tile_at(b, {j, k}));
      }
    });
  };

  const auto consume = [&](wgmma::warpgroup& group) {
    auto consumer = pipeline.make_consumer();
    tma::store_pipeline results(shared->results[group.index()], group.team());
    for (const auto [i, j] : scheduler) {
      wgmma::accumulator<64, 256> sum(group);
      wgmma::main_loop(sum, consumer, steps, [&](auto x, auto y) {
        return wgmma::product{x.template sub<64, 64>(group.index()), wgmma::transposed(y)};
      });
#pragma unroll
      for (int strip = 0; strip < strips; ++strip) {
        results.store(tma::tile_at(c, {i * consumers + group.index(), j * strips + strip}),
                      [&](auto tile) { sum.store(tile, strip); });
      }
    }
  };
  wgmma::specialize<consumers>(produce, consume);
}

/// Multiplies `a` (M, K) by the transpose of `b` (N, K) into `c` (M, N).
inline void gemm(cs::stream_ref stream, cs::device_mdspan<const bf16, cs::dims<2>> a,
                 cs::device_mdspan<const bf16, cs::dims<2>> b,
                 cs::device_mdspan<bf16, cs::dims<2>> c) {
  if (a.extent(1) != b.extent(1) || c.shape() != cs::coords{a.extent(0), b.extent(0)})
    throw std::invalid_argument("gemm takes A as (M, K), B as (N, K) and C as (M, N)");
  const a_map x(a, tma::l2_promotion::bytes256);
  const b_map y(b, tma::l2_promotion::bytes256);
  const wgmma::tile_scheduler scheduler({x.tile_counts()[0], y.tile_counts()[0]}, {2, 1});
  cs::launch(stream, scheduler.grid(cs::threads{threads}).with(cs::dependent), kernel, x, y,
             tma::store_map<c_strip>(c), scheduler, cs::shared<storage>());
}

}  // namespace persistent
