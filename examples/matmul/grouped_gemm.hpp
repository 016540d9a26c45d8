// The GEMM of a mixture of experts: each group of consecutive rows of A is multiplied by its own
// matrix. The groups' sizes are on the device, so the host never waits for the router.
#pragma once

#include <cuda_bf16.h>

#include <cudasafe/wgmma.hpp>
#include <stdexcept>

namespace grouped {

namespace cs = cudasafe;
namespace tma = cudasafe::tma;
namespace wgmma = cudasafe::wgmma;
using bf16 = __nv_bfloat16;

using a_tile = tma::swizzled_tile<bf16, 128, 64>;
using b_tile = tma::swizzled_tile<bf16, 256, 64>;
using c_strip = tma::swizzled_tile<bf16, 64, 64>;
using a_map = tma::tensor_map<tma::tiled, a_tile>;
using b_map = tma::tensor_map<tma::tiled, b_tile, 3>;
inline constexpr int strips = 4;
inline constexpr int consumers = 2;
inline constexpr int threads = wgmma::specialized_threads<consumers>;

struct storage {
  tma::stages<4, a_tile, b_tile> operands;
  tma::store_stages<2, c_strip> results[consumers];
};

static __global__ void __launch_bounds__(threads, 1)
    kernel(const __grid_constant__ a_map a, const __grid_constant__ b_map b,
           const __grid_constant__ tma::store_map<c_strip> c, cs::device_span<const int> ends,
           cs::shared_ref<storage> shared) {
  const tma::pipeline pipeline(shared->operands, 4 * consumers);
  const int steps = cs::narrow<int>(a.tile_counts()[1]);
  const wgmma::group_scheduler<128> scheduler(ends, b.tile_counts()[1], a.shape()[0]);
  cs::wait_for_previous_kernel();
  cs::allow_next_kernel();

  const auto produce = [&] {
    pipeline.produce([&](auto& producer) {
      for (const wgmma::group_work work : scheduler) {
        for (int k = 0; k < steps; ++k) {
          producer.load(tma::tile_from(a, {work.first_row, cs::index64{k} * 64}),
                        tma::tile_at(b, {work.group, work.column, k}));
        }
      }
    });
  };

  const auto consume = [&](wgmma::warpgroup& group) {
    auto consumer = pipeline.make_consumer();
    tma::store_pipeline results(shared->results[group.index()], group.team());
    for (const wgmma::group_work work : scheduler) {
      const cs::index64 row = work.first_row + cs::index64{64} * group.index();
      // A warpgroup whose rows all belong to the next group only lets the stages through.
      if (row >= work.end_row) {
        for (int k = 0; k < steps; ++k) consumer.wait().release();
        continue;
      }
      wgmma::accumulator<64, 256> sum(group);
      wgmma::main_loop(sum, consumer, steps, [&](auto x, auto y) {
        return wgmma::product{x.template sub<64, 64>(group.index()), wgmma::transposed(y)};
      });
#pragma unroll
      for (int strip = 0; strip < strips; ++strip) {
        const cs::index64 column = (work.column * strips + strip) * 64;
        results.store(tma::limit_rows(tma::tile_from(c, {row, column}), work.end_row),
                      [&](auto tile) { sum.store(tile, strip); });
      }
    }
  };
  wgmma::specialize<consumers>(produce, consume);
}

/// Multiplies the rows of `a` (M, K) from `ends[g - 1]`, or 0, up to `ends[g]` by the transpose of
/// `b[g]`, into the same rows of `c`. `b` is (G, N, K), and `c` is an (M, N) array or view. The
/// rows after the last group are not written.
template <class Result>
  requires std::constructible_from<tma::store_map<c_strip>, Result&>
void gemm(cs::stream_ref stream, cs::device_mdspan<const bf16, cs::dims<2>, cs::pitched> a,
          cs::device_mdspan<const bf16, cs::dims<3>, cs::pitched> b,
          cs::device_span<const int> ends, Result&& c) {
  if (a.extent(1) != b.extent(2) || ends.size() != b.extent(0) ||
      c.shape() != cs::coords{a.extent(0), b.extent(1)}) {
    throw std::invalid_argument("gemm takes A as (M, K), B as (G, N, K), G ends, and C as (M, N)");
  }
  cs::launch(stream, cs::occupy(cs::threads{threads}).with(cs::dependent), kernel,
             a_map(a, tma::l2_promotion::bytes256), b_map(b, tma::l2_promotion::bytes256),
             tma::store_map<c_strip>(c), ends, cs::shared<storage>());
}

}  // namespace grouped
