// Matrices of small integers, whose products are exact, and their way in and out of a kernel.
#pragma once

#include <cudasafe/wgmma.hpp>

#include "tma/reference.hpp"

namespace wgmma = cs::wgmma;
using bf16 = __nv_bfloat16;
using e4m3 = __nv_fp8_e4m3;
using e5m2 = __nv_fp8_e5m2;
using numbers = cs::device_mdspan<const float, cs::dims<2>, cs::strided>;
using results = cs::device_mdspan<float, cs::dims<2>>;

struct matrix {
  matrix(cs::stream_ref stream, int rows, int columns, unsigned seed)
      : device(stream, {rows, columns}), host(device.size()) {
    std::mt19937 random(seed);
    for (float& value : host) value = static_cast<float>(random() % 5) - 2;
    cs::copy(stream, host, device);
  }

  cs::device_mdarray<float, cs::dims<2>> device;
  std::vector<float> host;
};

inline std::vector<float> product_of(const matrix& a, const matrix& b, float times) {
  const index64 k = b.device.extent(0);
  const index64 n = b.device.extent(1);
  std::vector<float> c(a.device.extent(0) * n);
  for (index64 i = 0; i < c.size() * k; ++i)
    c[i / k] += times * a.host[i / k / n * k + i % k] * b.host[i % k * n + i / k % n];
  return c;
}

// Launches `kernel(a, b, c, extra...)`, and checks that the (m, n) matrix `c` is `times` * a * b.
template <class Kernel, class... Extra>
void check_product(Kernel kernel, int m, int n, int k, float times, Extra... extra) {
  const cs::stream stream;
  const matrix a(stream, m, k, 1);
  const matrix b(stream, k, n, 2);
  cs::device_mdarray<float, cs::dims<2>> c(stream, {m, n}, NAN);
  cs::launch(stream, one_block, kernel, a.device, b.device, c, extra...);
  CAPTURE(n);
  CHECK(cs::to_host(stream, c) == product_of(a, b, times));
}

template <class View>
__device__ __noinline__ void put(View tile, numbers values) {
  for (const index64 i : cs::block_stride(values.size()))
    element_of(tile, i) =
        static_cast<View::value_type>(values(i / View::extent(1), i % View::extent(1)));
  __syncthreads();
}

template <class Accumulator>
__device__ void get(Accumulator& sum, results c) {
  float* const first = &c(0, 0);
  sum.for_each([&](int row, int column, float value) {
    first[(row * c.extent(1) + column).value()] = value;
  });
}
