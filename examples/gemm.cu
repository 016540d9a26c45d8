// Runs the minimal GEMM, and then the tuned GEMM with a fused epilogue that adds a bias and applies
// a ReLU.
#include <algorithm>
#include <numeric>
#include <vector>

#include "matmul/checks.hpp"
#include "matmul/gemm.hpp"
#include "matmul/minimal_gemm.hpp"
#include "requirements.hpp"

namespace cs = cudasafe;

struct bias_and_relu {
  cs::device_span<const float> bias;
  __device__ float operator()(cs::index64 /*row*/, cs::index64 column, float sum) const {
    return fmaxf(sum + bias[column], 0);
  }
};

int main() {
  require_gpu(hopper);
  const cs::stream stream;
  const matmul::gemm_problem<cs::row_major> small(stream, 200, 136, 328);
  const bool minimal_is_right = small.is_solved_by(
      [&](const auto& a, const auto& b, auto& c) { minimal::gemm(stream, a, b, c); });

  std::vector<float> bias(301);
  std::iota(bias.begin(), bias.end(), -150.0f);
  const auto device_bias = cs::to_device(stream, bias);
  const matmul::gemm_problem<cs::pitched> ragged(stream, 517, 301, 203);
  const bool tuned_is_right = ragged.is_solved_by(
      [&](const auto& a, const auto& b, auto& c) {
        matmul::gemm(stream, a, b, c, bias_and_relu{device_bias});
      },
      [&](cs::index64 column, double sum) { return std::max(sum + bias[column], 0.0); });
  return verdict(minimal_is_right && tuned_is_right, "both products agree with fp64");
}
