// Kernels through views, against the same through __restrict__ pointers.
#include "data.hpp"

namespace bench::span_cases {
namespace {

constexpr cs::index64 count = 1 << 27;

using plain = cs::device_span<const float>;
using noalias = cs::noalias_span<const float>;

template <class View>
concept input_view = std::same_as<View, plain> || std::same_as<View, noalias>;

// One thread for each element.

template <input_view Input>
__global__ void saxpy_views(float a, Input x, cs::device_span<float> y) {
  const cs::index64 i = cs::thread_index();
  if (i < y.size()) y[i] += a * x[i];
}

__global__ void saxpy_pointers(float a, const float* __restrict__ x, float* __restrict__ y, int n) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < n) y[i] += a * x[i];
}

__global__ void gather_views(cs::index_span<unsigned short> indices,
                             cs::noalias_span<const float> from, cs::device_span<float> to) {
  const cs::index64 i = cs::thread_index();
  if (i < to.size()) to[i] = from[indices[i]];
}

__global__ void gather_pointers(const unsigned short* __restrict__ indices,
                                const float* __restrict__ from, float* __restrict__ to, int n) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < n) to[i] = from[indices[i]];
}

// Grid-stride loops.

template <input_view Input>
__global__ void saxpy_views_loop(float a, Input x, cs::device_span<float> y) {
  for (const cs::index64 i : cs::grid_stride(y.size())) y[i] += a * x[i];
}

__global__ void saxpy_pointers_loop(float a, const float* __restrict__ x, float* __restrict__ y,
                                    long n) {
  for (long i = long{blockIdx.x} * blockDim.x + threadIdx.x; i < n;
       i += long{gridDim.x} * blockDim.x)
    y[i] += a * x[i];
}

__global__ void gather_views_loop(cs::index_span<unsigned short> indices,
                                  cs::noalias_span<const float> from, cs::device_span<float> to) {
  for (const cs::index64 i : cs::grid_stride(to.size())) to[i] = from[indices[i]];
}

__global__ void gather_pointers_loop(const unsigned short* __restrict__ indices,
                                     const float* __restrict__ from, float* __restrict__ to,
                                     long n) {
  for (long i = long{blockIdx.x} * blockDim.x + threadIdx.x; i < n;
       i += long{gridDim.x} * blockDim.x)
    to[i] = from[indices[i]];
}

// A reduction, whose loop is faster unrolled.

__global__ void maximum_views(plain x, cs::device_span<float> y) {
  float most = -1e30f;
  for (const cs::index64 i : cs::grid_stride(x.size())) most = fmaxf(most, x[i]);
  y[cs::thread_index()] = most;
}

__global__ void maximum_pointers(const float* __restrict__ x, float* __restrict__ y, long n) {
  const long first = long{blockIdx.x} * blockDim.x + threadIdx.x;
  float most = -1e30f;
  for (long i = first; i < n; i += long{gridDim.x} * blockDim.x) most = fmaxf(most, x[i]);
  y[first] = most;
}

// Kernels with 32-bit indices, which take either raw pointers or device_span32.

template <class Pointer>
concept float_pointer = requires(Pointer values) { +values[0]; };

template <float_pointer In, float_pointer Out>
__global__ void saxpy32(float a, In x, Out y, int n) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < n) y[i] += a * x[i];
}

template <float_pointer In, float_pointer Out>
__global__ void saxpy32_loop(float a, In x, Out y, int n) {
  const int step = static_cast<int>(gridDim.x * blockDim.x);
  for (int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); i < n; i += step)
    y[i] += a * x[i];
}

constexpr int row_length = 1024;

// Subtracts each row's maximum from it, with one warp for each row.
template <float_pointer In, float_pointer Out, bool Ldg>
__global__ void shift_rows(In x, Out y, int n) {
  const int row = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x) / 32;
  const int lane = static_cast<int>(threadIdx.x % 32);
  if (row * row_length >= n) return;
  x += row * row_length;
  y += row * row_length;
  float most = -1e30f;
  for (int i = lane; i < row_length; i += 32) most = fmaxf(most, x[i]);
  for (int distance = 16; distance > 0; distance /= 2)
    most = fmaxf(most, __shfl_xor_sync(~0U, most, distance));
  for (int i = lane; i < row_length; i += 32) y[i] = (Ldg ? __ldg(&x[i]) : x[i]) - most;
}

// An optimizer step, whose long body makes unrolling costly.

__device__ void adamw(float gradient, float& mean, float& variance, float& weight) {
  const float m = 0.9f * mean + 0.1f * gradient;
  const float v = 0.999f * variance + 0.001f * gradient * gradient;
  const float w = weight;
  mean = m;
  variance = v;
  weight = w - 1e-3f * (m / 0.1f / (sqrtf(v / 0.001f) + 1e-8f) + 0.01f * w);
}

__global__ void adamw_views(plain gradients, cs::device_span<float> means,
                            cs::device_span<float> variances, cs::device_span<float> weights) {
  for (const cs::index64 i : cs::grid_stride(weights.size()))
    adamw(gradients[i], means[i], variances[i], weights[i]);
}

__global__ void adamw_pointers(const float* __restrict__ gradients, float* __restrict__ means,
                               float* __restrict__ variances, float* __restrict__ weights, int n) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < n) adamw(gradients[i], means[i], variances[i], weights[i]);
}

// `inputs` are the arguments that come before the output. Some kernels also take its size.
template <class... Parameters, class... Inputs>
void run(cs::stream_ref stream, const cs::config& grid, void (*kernel)(Parameters...),
         cs::device_buffer<float>& out, Inputs&... inputs) {
  if constexpr (sizeof...(Parameters) == sizeof...(Inputs) + 1) {
    cs::launch(stream, grid, kernel, inputs..., out);
  } else {
    cs::launch(stream, grid, kernel, inputs..., out, cs::narrow<int>(count));
  }
}

const registered group([](cs::stream_ref stream) {
  if (!wanted("span/")) return;
  const auto x = random_buffer<float>(stream, count);
  const auto indices = random_buffer<unsigned short>(stream, count);
  cs::device_buffer<float> y(stream, count);
  cs::device_buffer<float> expected(stream, count);
  std::string baseline = "__restrict__ pointers";
  std::function<void()> restart = [] {};  // Resets any other buffers that a kernel writes.
  const auto add_case = [&](const std::string& name, double bytes, const cs::config& grid,
                            auto our_kernel, auto their_kernel, auto&&... inputs) {
    const auto ours = [&] { run(stream, grid, our_kernel, y, inputs...); };
    restart();
    cs::fill(stream, expected, 77.0f);
    run(stream, grid, their_kernel, expected, inputs...);
    restart();
    compare(stream, {"span/" + name, baseline, "GB/s", count * bytes * 1e-9, clock::gpu, 4, 31,
                     ours, [&] { run(stream, grid, their_kernel, y, inputs...); },
                     produces(stream, ours, y, expected, 1e-6f)});
  };
  const cs::config cover = cs::cover(count);
  const cs::config occupy = cs::occupy();
  constexpr auto plain_loop = saxpy_views_loop<plain>;
  add_case("saxpy", 12, cover, saxpy_views<plain>, saxpy_pointers, 0.5f, x);
  add_case("saxpy_noalias", 12, cover, saxpy_views<noalias>, saxpy_pointers, 0.5f, x);
  add_case("gather", 6, cover, gather_views, gather_pointers, indices, x);
  add_case("saxpy_loop_of_one", 12, cover, plain_loop, saxpy_pointers, 0.5f, x);
  add_case("saxpy_grid_stride", 12, occupy, plain_loop, saxpy_pointers_loop, 0.5f, x);
  add_case("saxpy_noalias_grid_stride", 12, occupy, saxpy_views_loop<noalias>, saxpy_pointers_loop,
           0.5f, x);
  add_case("gather_grid_stride", 6, occupy, gather_views_loop, gather_pointers_loop, indices, x);
  add_case("maximum_grid_stride", 4, {cs::blocks{1024}, cs::threads{256}}, maximum_views,
           maximum_pointers, x);

  using in32 = cs::device_span32<const float>;
  using out32 = cs::device_span32<float>;
  using in = const float* __restrict__;
  using out = float* __restrict__;
  const cs::config warp_per_row = cs::cover(count / row_length * 32);
  add_case("saxpy_span32", 12, cover, saxpy32<in32, out32>, saxpy32<in, out>, 0.5f, x);
  add_case("saxpy_span32_grid_stride", 12, occupy, saxpy32_loop<in32, out32>, saxpy32_loop<in, out>,
           0.5f, x);
  add_case("rows_span32_restrict", 8, warp_per_row, shift_rows<in32, out32, false>,
           shift_rows<in, out, false>, x);
  add_case("rows_span32_ldg", 8, warp_per_row, shift_rows<in32, out32, true>,
           shift_rows<in, out, false>, x);
  baseline = "raw pointers";
  add_case("rows_span32", 8, warp_per_row, shift_rows<in32, out32, false>,
           shift_rows<const float*, float*, false>, x);
  baseline = "__restrict__ pointers";

  cs::device_buffer<float> means(stream, count);
  cs::device_buffer<float> variances(stream, count);
  restart = [&] {
    cs::fill(stream, means, 0.5f);
    cs::fill(stream, variances, 0.25f);
  };
  add_case("adamw", 28, cover, adamw_views, adamw_pointers, x, means, variances);
});

}  // namespace
}  // namespace bench::span_cases
