// This file is compiled twice, with and without device checks.
#include "checked_kernels.hpp"
#include "harness.hpp"
#include "matmul/attention.hpp"
#include "matmul/gemm.hpp"
#include "softmax.hpp"
#include "tiled_product.hpp"

namespace bench::checked_kernels {
namespace {

__global__ void saxpy(float a, cs::device_span<const float> x, cs::device_span<float> y) {
  for (const cs::index64 i : cs::grid_stride(y.size())) y[i] += a * x[i];
}

struct provider {
  provider() noexcept {
    kernel_sets[CUDASAFE_CHECKED] = {
        [](auto stream, auto in, auto out) {
          cs::launch(stream, cs::cover(in.size()), saxpy, 0.5f, in.flat(), out.flat());
        },
        [](auto stream, auto in, auto out) {
          cs::launch(stream, cs::blocks{in.extent(0)}, rowwise::softmax,
                     cs::narrow<int>(in.extent(1)), in.flat(), out.flat());
        },
        [](auto stream, auto in, auto out) { tiled::multiply(stream, in, in, out); },
        [](auto stream, auto in, auto out) {
          matmul::gemm_with<matmul::tiling<128, 256, 2, matmul::cluster{2, 1}>>(stream, in, in,
                                                                                out);
        },
        [](auto stream, auto in, auto out) {
          attention::forward(stream, in, in, in, out, attention::mask::none);
        }};
  }
} const provided;

}  // namespace
}  // namespace bench::checked_kernels
