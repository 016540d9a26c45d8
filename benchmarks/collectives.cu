// The examples that use block collectives and shared arrays, against the same in raw CUDA with CUB.
#include <cub/block/block_reduce.cuh>

#include "data.hpp"
#include "layer_norm.hpp"
#include "softmax.hpp"
#include "tiled_product.hpp"

namespace bench::collective_cases {
namespace {

constexpr int block_size = 256;
using block_reduce = cub::BlockReduce<float, block_size>;

template <class Combine>
  requires std::is_empty_v<Combine>
__device__ float all_reduce(float value, Combine combine) {
  __shared__ block_reduce::TempStorage scratch;
  __shared__ float result;
  value = block_reduce(scratch).Reduce(value, combine);
  if (threadIdx.x == 0) result = value;
  __syncthreads();
  return result;
}

__global__ void raw_softmax(const float* __restrict__ in, float* __restrict__ out, int n) {
  const float* const x = in + std::size_t{blockIdx.x} * n;
  float* const y = out + std::size_t{blockIdx.x} * n;
  const int first = static_cast<int>(threadIdx.x);
  float most = -INFINITY;
  for (int j = first; j < n; j += block_size) most = fmaxf(most, x[j]);
  most = all_reduce(most, cuda::maximum<>{});
  float sum = 0;
  for (int j = first; j < n; j += block_size) sum += expf(x[j] - most);
  const float scale = 1 / all_reduce(sum, cuda::std::plus<>{});
  for (int j = first; j < n; j += block_size) y[j] = expf(x[j] - most) * scale;
}

__global__ void raw_layer_norm(const float* __restrict__ in, const float* __restrict__ gain,
                               const float* __restrict__ bias, float* __restrict__ out, int n) {
  const float* const x = in + std::size_t{blockIdx.x} * n;
  float* const y = out + std::size_t{blockIdx.x} * n;
  const int first = static_cast<int>(threadIdx.x);
  const auto count = static_cast<float>(n);
  float sum = 0;
  for (int j = first; j < n; j += block_size) sum += x[j];
  const float mean = all_reduce(sum, cuda::std::plus<>{}) / count;
  float squares = 0;
  for (int j = first; j < n; j += block_size) squares += (x[j] - mean) * (x[j] - mean);
  const float scale = rsqrtf(all_reduce(squares, cuda::std::plus<>{}) / count + rowwise::epsilon);
  for (int j = first; j < n; j += block_size) y[j] = (x[j] - mean) * scale * gain[j] + bias[j];
}

__global__ void raw_product(const float* __restrict__ a, const float* __restrict__ b,
                            float* __restrict__ c, int m, int n, int depth) {
  constexpr int side = tiled::side;
  __shared__ float a_tile[side][side];
  __shared__ float b_tile[side][side];
  const int x = static_cast<int>(threadIdx.x);
  const int y = static_cast<int>(threadIdx.y);
  const int row = static_cast<int>(blockIdx.y) * side + y;
  const int column = static_cast<int>(blockIdx.x) * side + x;
  float sum = 0;
  for (int k = 0; k < depth; k += side) {
    const float from_a = row < m && k + x < depth ? a[row * depth + k + x] : 0;
    const float from_b = k + y < depth && column < n ? b[(k + y) * n + column] : 0;
    __syncthreads();
    a_tile[y][x] = from_a;
    b_tile[y][x] = from_b;
    __syncthreads();
    for (int i = 0; i < side; ++i) sum += a_tile[y][i] * b_tile[i][x];
  }
  if (row < m && column < n) c[row * n + column] = sum;
}

void run_rows(cs::stream_ref stream, int columns) {
  constexpr cs::index64 count = 1 << 26;
  const cs::index64 rows = count / columns;
  const auto x = random_buffer<float>(stream, count);
  const auto gain = random_buffer<float>(stream, columns, 2);
  const auto bias = random_buffer<float>(stream, columns, 3);
  cs::device_buffer<float> y(stream, count);
  cs::device_buffer<float> expected(stream, count);
  const cs::config grid{cs::blocks{rows}, cs::threads{block_size}};
  const auto add_case = [&](const std::string& name, const std::function<void()>& ours,
                            const std::function<void()>& theirs) {
    theirs();
    compare(stream,
            {"collectives/" + name + "_" + std::to_string(columns), "raw CUDA", "GB/s", traffic(x),
             clock::gpu, 4, 31, ours, theirs, produces(stream, ours, y, expected, 1e-5f)});
  };
  add_case(
      "softmax", [&] { cs::launch(stream, grid, rowwise::softmax, columns, x, y); },
      [&] { cs::launch(stream, grid, raw_softmax, x, expected, columns); });
  add_case(
      "layer_norm",
      [&] { cs::launch(stream, grid, rowwise::layer_norm, columns, x, gain, bias, y); },
      [&] { cs::launch(stream, grid, raw_layer_norm, x, gain, bias, expected, columns); });
}

void run_product(cs::stream_ref stream) {
  constexpr int n = 2048;
  const auto a = random_buffer<float>(stream, cs::index64{n} * n, 1);
  const auto b = random_buffer<float>(stream, a.size(), 2);
  cs::device_buffer<float> c(stream, a.size());
  cs::device_buffer<float> expected(stream, a.size());
  const cs::config grid{cs::blocks{n / tiled::side, n / tiled::side},
                        cs::threads{tiled::side, tiled::side}};
  const auto ours = [&] {
    tiled::multiply(stream, cs::as_mdspan(a, {n, n}), cs::as_mdspan(b, {n, n}),
                    cs::as_mdspan(c, {n, n}));
  };
  const auto theirs = [&] { cs::launch(stream, grid, raw_product, a, b, expected, n, n, n); };
  theirs();
  compare(stream, {"collectives/tiled_product", "raw CUDA", "TFLOP/s", 2e-12 * n * n * n,
                   clock::gpu, 1, 31, ours, theirs, produces(stream, ours, c, expected)});
}

const registered group([](cs::stream_ref stream) {
  if (!wanted("collectives/")) return;
  run_rows(stream, 1024);
  run_rows(stream, 4096);
  run_product(stream);
});

}  // namespace
}  // namespace bench::collective_cases
