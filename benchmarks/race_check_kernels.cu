// This file is compiled twice: into the benchmark, and with the sanitizer into a plug-in.
#include "race_check_kernels.hpp"
#include "softmax.hpp"
#include "tiled_product.hpp"

namespace bench::race_check_kernels {
namespace {

namespace cs = cudasafe;
using input = cs::device_mdspan<const float, cs::dims<2>>;
using output = cs::device_mdspan<float, cs::dims<2>>;

__global__ void saxpy(float a, cs::device_span<const float> x, cs::device_span<float> y) {
  for (const cs::index64 i : cs::grid_stride(y.size())) y[i] += a * x[i];
}

__global__ void stencil(cs::device_span<const float> x, cs::device_span<float> y) {
  for (const cs::index64 i : cs::grid_stride(y.size()))
    y[i] = x[cs::max(i - 1, 0)] + x[i] + x[cs::min(i + 1, x.size() - 1)];
}

__global__ void transpose(input in, output out) {
  __shared__ float padded[32][33];
  const auto tile = cs::as_mdspan(padded);
  for (unsigned y = threadIdx.y; y < 32; y += 8)
    tile(y, threadIdx.x) = in(blockIdx.y * 32 + y, blockIdx.x * 32 + threadIdx.x);
  __syncthreads();
  for (unsigned y = threadIdx.y; y < 32; y += 8)
    out(blockIdx.x * 32 + y, blockIdx.y * 32 + threadIdx.x) = tile(threadIdx.x, y);
}

__global__ void scan_blocks(cs::device_span<const float> x, cs::device_span<float> y,
                            cs::shared_span<float> sums) {
  sums[threadIdx.x] = x[cs::thread_index()];
  for (unsigned distance = 1; distance < blockDim.x; distance *= 2) {
    __syncthreads();
    const float before = threadIdx.x >= distance ? sums[threadIdx.x - distance] : 0;
    __syncthreads();
    sums[threadIdx.x] += before;
  }
  y[cs::thread_index()] = sums[threadIdx.x];
}

constexpr race_check_set kernels{
    [](cs::stream_ref stream, input in, output out) {
      cs::launch(stream, cs::cover(in.size()), saxpy, 0.5f, in.flat(), out.flat());
    },
    [](cs::stream_ref stream, input in, output out) {
      cs::launch(stream, cs::occupy(), saxpy, 0.5f, in.flat(), out.flat());
    },
    [](cs::stream_ref stream, input in, output out) {
      cs::launch(stream, cs::cover(in.size()), stencil, in.flat(), out.flat());
    },
    [](cs::stream_ref stream, input in, output out) {
      cs::launch(stream, cs::blocks{in.extent(0)}, rowwise::softmax, cs::narrow<int>(in.extent(1)),
                 in.flat(), out.flat());
    },
    [](cs::stream_ref stream, input in, output out) { tiled::multiply(stream, in, in, out); },
    [](cs::stream_ref stream, input in, output out) {
      cs::launch(stream, {cs::blocks{in.extent(1) / 32, in.extent(0) / 32}, cs::threads{32, 8}},
                 transpose, in, out);
    },
    [](cs::stream_ref stream, input in, output out) {
      cs::launch(stream, {cs::blocks{in.size() / 256}, cs::threads{256}}, scan_blocks, in.flat(),
                 out.flat(), cs::shared<float>(256));
    }};

}  // namespace

#if CUDASAFE_SANITIZE
extern "C" const race_check_set* sanitized_kernels() { return &kernels; }
#else
extern "C" const race_check_set* plain_kernels() { return &kernels; }
#endif

}  // namespace bench::race_check_kernels
