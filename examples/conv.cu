// Runs a convolution with padding, a stride and a dilation.
#include "matmul/checks.hpp"
#include "matmul/conv.hpp"
#include "requirements.hpp"

namespace cs = cudasafe;

int main() {
  require_gpu(hopper);
  const cs::stream stream;
  const cs::tma::window<2> window{
      .filter = {3, 3}, .padding = {1, 2}, .stride = {2, 1}, .dilation = {1, 2}};
  const matmul::conv_problem problem(stream, {3, 17, 23, 72}, 40, window);
  const bool right =
      problem.is_solved_by([&](const auto& images, const auto& filters, auto& result) {
        matmul::conv(stream, images, filters, result, window);
      });
  return verdict(right, "the convolution agrees with fp64");
}
