// Kernels through views, against the same through __restrict__ pointers.
#include "data.hpp"

namespace bench {
namespace {

constexpr cs::index64 count = 1 << 27;

template <class In>
__global__ void saxpy_views(float a, In x, cs::device_span<float> y) {
  for (const cs::index64 i : cs::grid_stride(y.size())) y[i] += a * x[i];
}

__global__ void saxpy_pointers(float a, const float* __restrict__ x, float* __restrict__ y,
                               long n) {
  for (long i = long{blockIdx.x} * blockDim.x + threadIdx.x; i < n;
       i += long{gridDim.x} * blockDim.x)
    y[i] += a * x[i];
}

__global__ void gather_views(cs::index_span<unsigned short> indices,
                             cs::noalias_span<const float> from, cs::device_span<float> to) {
  for (const cs::index64 i : cs::grid_stride(to.size())) to[i] = from[indices[i]];
}

__global__ void gather_pointers(const unsigned short* __restrict__ indices,
                                const float* __restrict__ from, float* __restrict__ to, long n) {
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
  const auto add_case = [&](const std::string& name, double bytes, auto ours, auto theirs) {
    cs::fill(stream, expected, 77.0f);
    theirs(expected);
    compare(stream,
            {"span/" + name, "__restrict__ pointers", "GB/s", count * bytes * 1e-9, clock::gpu, 4,
             31, ours, [&] { theirs(y); }, produces(stream, ours, y, expected)});
  };
  for (const bool strided : {false, true}) {
    const cs::config grid = strided ? cs::occupy() : cs::cover(count);
    const std::string suffix = strided ? "_grid_stride" : "";
    const auto raw_saxpy = [&](cs::device_buffer<float>& out) {
      cs::launch(stream, grid, saxpy_pointers, 0.5f, x, out, count);
    };
    add_case(
        "saxpy" + suffix, 12,
        [&] { cs::launch(stream, grid, saxpy_views<cs::device_span<const float>>, 0.5f, x, y); },
        raw_saxpy);
    add_case(
        "saxpy_noalias" + suffix, 12,
        [&] { cs::launch(stream, grid, saxpy_views<cs::noalias_span<const float>>, 0.5f, x, y); },
        raw_saxpy);
    add_case(
        "gather" + suffix, 6, [&] { cs::launch(stream, grid, gather_views, indices, x, y); },
        [&](cs::device_buffer<float>& out) {
          cs::launch(stream, grid, gather_pointers, indices, x, out, count);
        });
  }
});

}  // namespace
}  // namespace bench
