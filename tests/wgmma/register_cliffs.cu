// Kernels that are only compiled, for check_ptxas.sh. Each has a shape that can make nvcc put an
// accumulator in local memory, or make ptxas wait for a multiply.
#include <cudasafe/wgmma.hpp>

namespace register_cliffs {

namespace tma = cudasafe::tma;
namespace wgmma = cudasafe::wgmma;
using bf16 = __nv_bfloat16;

template <int Keys>
__global__ void wide_scores(int steps) {
  __shared__ tma::swizzled_tile<bf16, 64, 32> q;
  __shared__ tma::swizzled_tile<bf16, Keys, 32> k;
  wgmma::warpgroup group;
  wgmma::accumulator<64, 32> result(group);
  wgmma::register_operand<bf16, 64, Keys> weights;
#pragma unroll 1
  for (int i = 0; i < steps; ++i) {
    wgmma::accumulator<64, Keys> scores(group);
    scores.start(q, wgmma::transposed(k));
    result.start(weights, k);
    group.wait<1>();
    const auto top = scores.reduce_rows([](float a, float b) { return fmaxf(a, b); });
    scores.for_each([](int, int, float& score, float most) { score = exp2f(score - most); }, top);
    scores.for_each([](int, int, float&) {});
    group.wait<0>();
    weights = scores.template to_operand<bf16>();
  }
  result.store(q);
}
template __global__ void wide_scores<160>(int);
template __global__ void wide_scores<176>(int);
template __global__ void wide_scores<192>(int);

__global__ void two_new_accumulators(int steps) {
  __shared__ tma::swizzled_tile<bf16, 64, 64> tiles[4];
  wgmma::warpgroup group;
  for (int i = 0; i < steps; ++i) {
    wgmma::accumulator<64, 64> x(group);
    wgmma::accumulator<64, 64> y(group);
    x.start(tiles[0], tiles[1]);
    y.start(tiles[1], tiles[0]);
    group.wait<1>();
    x.store(tiles[2]);
    group.wait<0>();
    y.store(tiles[3]);
  }
}

}  // namespace register_cliffs
