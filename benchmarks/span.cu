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

const registered group([](cs::stream_ref stream) {
  if (!wanted("span/")) return;
  const auto x = random_buffer<float>(stream, count);
  const auto indices = random_buffer<unsigned short>(stream, count);
  cs::device_buffer<float> y(stream, count);
  cs::device_buffer<float> expected(stream, count);
  // `inputs` are the arguments that come before the output.
  const auto add_case = [&](const std::string& name, double bytes, const cs::config& grid,
                            auto our_kernel, auto their_kernel, const auto&... inputs) {
    const auto ours = [&] { cs::launch(stream, grid, our_kernel, inputs..., y); };
    const auto theirs = [&](cs::device_buffer<float>& out) {
      cs::launch(stream, grid, their_kernel, inputs..., out, cs::narrow<int>(count));
    };
    cs::fill(stream, expected, 77.0f);
    theirs(expected);
    compare(stream,
            {"span/" + name, "__restrict__ pointers", "GB/s", count * bytes * 1e-9, clock::gpu, 4,
             31, ours, [&] { theirs(y); }, produces(stream, ours, y, expected)});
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
});

}  // namespace
}  // namespace bench::span_cases
