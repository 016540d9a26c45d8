// Runs each kernel on random input, with its output first filled with NaN, and compares the result
// with an fp64 reference on the host.
#pragma once

#include <cudasafe/tma.hpp>

#include "reference.hpp"

namespace matmul {

namespace cs = cudasafe;

template <std::size_t Rank, cs::layout_type Layout = cs::row_major>
struct random_array {
  random_array(cs::stream_ref stream, const cs::coords<Rank>& shape, unsigned seed)
      : on_device(stream, shape), on_host(random_values(on_device.size(), seed)) {
    cs::copy(stream, on_host, on_device);
  }

  cs::device_mdarray<__nv_bfloat16, cs::dims<Rank>, Layout> on_device;
  std::vector<__nv_bfloat16> on_host;
};

/// Checks that `multiply(a, b, c)` sets each element of `c` to `epilogue(row, column, sum)`.
template <cs::layout_type Layout, std::copy_constructible Multiply,
          std::invocable<cs::index64, cs::index64, double> Epilogue>
bool gemm_is_right(cs::stream_ref stream, cs::index64 m, cs::index64 n, cs::index64 k,
                   Multiply multiply, Epilogue epilogue) {
  const random_array<2, Layout> a(stream, {m, k}, 1);
  const random_array<2, Layout> b(stream, {n, k}, 2);
  cs::device_mdarray<__nv_bfloat16, cs::dims<2>, Layout> c(stream, {m, n}, NAN);
  multiply(a.on_device, b.on_device, c);
  return agrees(cs::to_host(stream, c), [&](cs::index64 i) {
    return epilogue(i / n, i % n, dot(a.on_host, i / n * k, b.on_host, i % n * k, k));
  });
}

inline double no_epilogue(cs::index64 /*row*/, cs::index64 /*column*/, double sum) { return sum; }

/// Checks `convolve(images, filters, result)` on (N, H, W, C) images and `count` filters.
template <std::copy_constructible Convolve>
bool conv_is_right(cs::stream_ref stream, const cs::coords<4>& shape, cs::index64 count,
                   const cs::tma::window<2>& window, Convolve convolve) {
  const random_array<4> images(stream, shape, 1);
  const random_array<4> filters(stream, {count, window.filter[0], window.filter[1], shape[3]}, 2);
  const auto output = [&](std::size_t i) {
    return (shape[i + 1] + 2 * window.padding[i] - (window.filter[i] - 1) * window.dilation[i] -
            1) /
               window.stride[i] +
           1;
  };
  cs::device_mdarray<__nv_bfloat16, cs::dims<4>> result(
      stream, {shape[0], output(0), output(1), count}, NAN);
  convolve(images.on_device, filters.on_device, result);

  const cs::index_space<4> outputs(result.shape());
  const cs::index64 taps = window.filter[0] * window.filter[1];
  return agrees(cs::to_host(stream, result), [&](cs::index64 i) {
    const auto [n, p, q, k] = outputs[i];
    double sum = 0;
    for (cs::index64 tap = 0; tap < taps; ++tap) {
      const cs::index64 y =
          p * window.stride[0] - window.padding[0] + tap / window.filter[1] * window.dilation[0];
      const cs::index64 x =
          q * window.stride[1] - window.padding[1] + tap % window.filter[1] * window.dilation[1];
      if (y < 0 || y >= shape[1] || x < 0 || x >= shape[2]) continue;
      sum += dot(images.on_host, ((n * shape[1] + y) * shape[2] + x) * shape[3], filters.on_host,
                 (k * taps + tap) * shape[3], shape[3]);
    }
    return sum;
  });
}

/// Checks `attend(q, k, v, out)` on (B, S, H, D) tensors.
template <std::copy_constructible Attend>
bool attention_is_right(cs::stream_ref stream, const cs::coords<4>& shape, bool causal,
                        Attend attend) {
  const cs::index64 length = shape[1];
  const cs::index64 token = shape[2] * shape[3];
  random_array<4> q(stream, shape, 1);
  // Larger queries make the softmax far from uniform.
  for (__nv_bfloat16& value : q.on_host) value = 8 * static_cast<float>(value);
  cs::copy(stream, q.on_host, q.on_device);
  const random_array<4> k(stream, shape, 2);
  const random_array<4> v(stream, shape, 3);
  cs::device_mdarray<__nv_bfloat16, cs::dims<4>> out(stream, shape, NAN);
  attend(q.on_device, k.on_device, v.on_device, out);

  std::vector<double> exact(out.size());
  for (cs::index64 query = 0; query < out.size(); query += shape[3]) {
    const cs::index64 position = query / token % length;
    double total = 0;
    for (cs::index64 j = 0; j < (causal ? position + 1 : length); ++j) {
      const cs::index64 key = query + (j - position) * token;
      const double weight =
          std::exp(dot(q.on_host, query, k.on_host, key, shape[3]) / std::sqrt(1.0 * shape[3]));
      total += weight;
      for (cs::index64 d = 0; d < shape[3]; ++d)
        exact[query + d] += weight * static_cast<float>(v.on_host[key + d]);
    }
    for (cs::index64 d = 0; d < shape[3]; ++d) exact[query + d] /= total;
  }
  // The tolerance is wider here, because the kernel also rounds the softmax weights to bf16.
  return agrees(cs::to_host(stream, out), [&](cs::index64 i) { return exact[i]; }, 4e-3);
}

}  // namespace matmul
