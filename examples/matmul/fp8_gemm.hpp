// Computes C = A * transpose(B) on fp8 matrices with block scales, as DeepSeek-V3 does. Each 1 by
// 128 block of A has a scale, and so has each 128 by 128 block of B.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include <cudasafe/wgmma.hpp>
#include <stdexcept>

namespace block_scaled {

namespace cs = cudasafe;
namespace tma = cudasafe::tma;
namespace wgmma = cudasafe::wgmma;
using bf16 = __nv_bfloat16;
using fp8 = __nv_fp8_e4m3;

template <cs::element T>
using matrix = cs::device_mdspan<T, cs::dims<2>, cs::pitched>;

inline constexpr int block = 128;
inline constexpr int consumers = 2;
inline constexpr int threads = wgmma::specialized_threads<consumers>;
using tile = tma::swizzled_tile<fp8, block, block>;
using scale_tile = tma::tile<float, cs::extents<block>>;
using c_tile = tma::swizzled_tile<bf16, 64, block>;
using a_map = tma::tensor_map<tma::tiled, tile>;
template <std::size_t Cluster>
using b_map = tma::tensor_map<tma::tiled, tile, 2, tma::multicast<Cluster>>;
using scale_map = tma::tensor_map<tma::tiled, scale_tile, 2>;

struct storage {
  tma::stages<5, tile, tile, scale_tile, tma::plain<float>> operands;
  tma::store_stages<1, c_tile> results[consumers];
};

// The blocks of a cluster take tiles in adjacent rows, and share B.
template <std::size_t Cluster>
__global__ void __launch_bounds__(threads, 1)
    kernel(const __grid_constant__ a_map a, const __grid_constant__ b_map<Cluster> b,
           const __grid_constant__ scale_map a_scales, matrix<const float> b_scales,
           const __grid_constant__ tma::store_map<c_tile> c,
           const __grid_constant__ wgmma::tile_scheduler scheduler,
           cs::shared_ref<storage> shared) {
  const tma::pipeline pipeline(shared->operands, 4 * consumers, tma::whole_cluster);
  const int steps = cs::narrow<int>(a.tile_counts()[1]);
  cs::wait_for_previous_kernel();
  cs::allow_next_kernel();

  const auto produce = [&] {
    pipeline.produce([&](auto& producer) {
      for (const auto [i, j] : scheduler) {
        for (int k = 0; k < steps; ++k) {
          producer.load(tma::tile_at(a, {i, k}), tma::tile_at(b, {j, k}),
                        tma::tile_at(a_scales, {k, i}), b_scales(j, k));
        }
      }
    });
  };

  const auto consume = [&](wgmma::warpgroup& group) {
    auto consumer = pipeline.make_consumer();
    tma::store_pipeline results(shared->results[group.index()], group.team());
    for (const auto [i, j] : scheduler) {
      wgmma::accumulator<64, block> sum(group);
      wgmma::promoting_loop(sum, consumer, steps,
                            [&](auto x, auto y, auto x_scales, float y_scale) {
                              wgmma::row_values<64> scales;
                              scales.for_each([&](int row, float& scale) {
                                scale = x_scales(64 * group.index() + row) * y_scale;
                              });
                              return wgmma::scaled_product{x.template sub<64, block>(group.index()),
                                                           wgmma::transposed(y), scales};
                            });
      results.store(tma::tile_at(c, {i * consumers + group.index(), j}),
                    [&](auto result) { sum.store(result); });
    }
  };
  wgmma::specialize<consumers>(produce, consume);
}

/// Multiplies `a` (M, K) by the transpose of `b` (N, K) into `c`, an (M, N) array or view.
/// `a_scales` is (K / 128, M), and `b_scales` is (N / 128, K / 128), both rounded up. Pitched
/// arrays may have any size.
template <class Result>
  requires std::constructible_from<tma::store_map<c_tile>, Result&>
void gemm(cs::stream_ref stream, matrix<const fp8> a, matrix<const fp8> b,
          matrix<const float> a_scales, matrix<const float> b_scales, Result&& c) {
  const cs::index64 rows = cs::ceil_div(a.extent(0), block);
  const cs::index64 columns = cs::ceil_div(b.extent(0), block);
  const cs::index64 steps = cs::ceil_div(a.extent(1), block);
  if (a.extent(1) != b.extent(1) || c.shape() != cs::coords{a.extent(0), b.extent(0)} ||
      a_scales.shape() != cs::coords{steps, a.extent(0)} ||
      b_scales.shape() != cs::coords{columns, steps}) {
    throw std::invalid_argument(
        "gemm takes A as (M, K), B as (N, K), their scales as (K / 128, M) and (N / 128, K / 128), "
        "and C as (M, N)");
  }
  const auto run = [&]<std::size_t Cluster>() {
    const wgmma::tile_scheduler scheduler({rows, columns}, {Cluster, 1});
    cs::launch(stream, scheduler.grid(cs::threads{threads}).with(cs::dependent), kernel<Cluster>,
               a_map(a, tma::l2_promotion::bytes256),
               b_map<Cluster>(b, tma::l2_promotion::bytes256), scale_map(a_scales), b_scales,
               tma::store_map<c_tile>(c), scheduler, cs::shared<storage>());
  };
  // With an odd number of rows, pairs would waste a row of tiles.
  if (rows % 2 == 0) {
    run.template operator()<2>();
  } else {
    run.template operator()<1>();
  }
}

}  // namespace block_scaled
