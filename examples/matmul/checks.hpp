// Runs each kernel on random input, with its output first filled with NaN, and compares the result
// with an fp64 reference on the host.
#pragma once

#include <cudasafe/tma.hpp>

#include "reference.hpp"

namespace matmul {

namespace cs = cudasafe;

template <std::size_t Rank, cs::layout_type Layout = cs::row_major>
struct random_array {
  random_array(cs::stream_ref stream, const cs::coords<Rank>& shape, unsigned seed, float limit = 1)
      : on_device(stream, shape), on_host(random_values(on_device.size(), seed, limit)) {
    cs::copy(stream, on_host, on_device);
  }

  cs::device_mdarray<__nv_bfloat16, cs::dims<Rank>, Layout> on_device;
  std::vector<__nv_bfloat16> on_host;
};

/// A product of random matrices, (m, k) and the transpose of (n, k).
template <cs::layout_type Layout>
class gemm_problem {
 public:
  gemm_problem(cs::stream_ref stream, cs::index64 m, cs::index64 n, cs::index64 k)
      : stream_(stream), a_(stream, {m, k}, 1), b_(stream, {n, k}, 2), exact_(m * n) {
    for (cs::index64 i = 0; i < m * n; ++i)
      exact_[i] = dot(a_.on_host, i / n * k, b_.on_host, i % n * k, k);
  }

  /// Checks that `multiply(a, b, c)` sets each element of `c` to `epilogue(column, sum)`.
  template <std::copy_constructible Multiply, std::invocable<cs::index64, double> Epilogue>
  [[nodiscard]] bool is_solved_by(Multiply multiply, Epilogue epilogue) const {
    const cs::index64 n = b_.on_device.extent(0);
    cs::device_mdarray<__nv_bfloat16, cs::dims<2>, Layout> c(stream_, {a_.on_device.extent(0), n},
                                                             NAN);
    multiply(a_.on_device, b_.on_device, c);
    return agrees(cs::to_host(stream_, c),
                  [&](cs::index64 i) { return epilogue(i % n, exact_[i]); });
  }

  template <std::copy_constructible Multiply>
  [[nodiscard]] bool is_solved_by(Multiply multiply) const {
    return is_solved_by(multiply, [](cs::index64 /*column*/, double sum) { return sum; });
  }

 private:
  cs::stream_ref stream_;
  random_array<2, Layout> a_;
  random_array<2, Layout> b_;
  std::vector<double> exact_;
};

/// A convolution of random (N, H, W, C) images with `count` random filters.
class conv_problem {
 public:
  conv_problem(cs::stream_ref stream, const cs::coords<4>& shape, cs::index64 count,
               const cs::tma::window<2>& window)
      : stream_(stream),
        images_(stream, shape, 1),
        filters_(stream, {count, window.filter[0], window.filter[1], shape[3]}, 2) {
    const auto output = [&](std::size_t i) {
      const cs::index64 reach = (window.filter[i] - 1) * window.dilation[i] + 1;
      return (shape[i + 1] + 2 * window.padding[i] - reach) / window.stride[i] + 1;
    };
    result_shape_ = {shape[0], output(0), output(1), count};
    const cs::index_space<4> outputs(result_shape_);
    const cs::index64 taps = window.filter[0] * window.filter[1];
    exact_.resize(outputs.size());
    for (cs::index64 i = 0; i < outputs.size(); ++i) {
      const auto [n, p, q, k] = outputs[i];
      for (cs::index64 tap = 0; tap < taps; ++tap) {
        const cs::index64 y =
            p * window.stride[0] - window.padding[0] + tap / window.filter[1] * window.dilation[0];
        const cs::index64 x =
            q * window.stride[1] - window.padding[1] + tap % window.filter[1] * window.dilation[1];
        if (y < 0 || y >= shape[1] || x < 0 || x >= shape[2]) continue;
        exact_[i] += dot(images_.on_host, ((n * shape[1] + y) * shape[2] + x) * shape[3],
                         filters_.on_host, (k * taps + tap) * shape[3], shape[3]);
      }
    }
  }

  /// Checks `convolve(images, filters, result)`.
  template <std::copy_constructible Convolve>
  [[nodiscard]] bool is_solved_by(Convolve convolve) const {
    cs::device_mdarray<__nv_bfloat16, cs::dims<4>> result(stream_, result_shape_, NAN);
    convolve(images_.on_device, filters_.on_device, result);
    return agrees(cs::to_host(stream_, result), [&](cs::index64 i) { return exact_[i]; });
  }

 private:
  cs::stream_ref stream_;
  random_array<4> images_;
  random_array<4> filters_;
  cs::coords<4> result_shape_;
  std::vector<double> exact_;
};

}  // namespace matmul
