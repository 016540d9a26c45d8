// The classes of GEMM and convolution shapes, which are drawn at random.
#pragma once

#include <array>
#include <cmath>
#include <cudasafe/tma/tensor_map.hpp>
#include <random>
#include <string>

#include "harness.hpp"

namespace bench {

/// The multiples of `step` from `least` to `most`, whose logarithms are drawn uniformly.
struct size_range {
  int least;
  int most;
  int step;

  [[nodiscard]] int draw(std::mt19937& random) const {
    const double fraction = static_cast<double>(random()) * 0x1p-32;
    return static_cast<int>(std::lround(least * std::pow(1.0 * most / least, fraction) / step)) *
           step;
  }
};

struct gemm_shape {
  int m;
  int n;
  int k;

  [[nodiscard]] double flop() const { return 2.0 * m * n * k; }
  [[nodiscard]] std::string name() const {
    return std::to_string(m) + "x" + std::to_string(n) + "x" + std::to_string(k);
  }
};

struct gemm_class {
  const char* name;
  size_range m;
  size_range n;
  size_range k;

  [[nodiscard]] gemm_shape draw(std::mt19937& random) const {
    return {m.draw(random), n.draw(random), k.draw(random)};
  }
};

inline constexpr std::array gemm_classes{
    gemm_class{"large", {4096, 12288, 128}, {4096, 12288, 128}, {2048, 12288, 128}},
    gemm_class{"middling", {768, 3072, 64}, {768, 3072, 64}, {1024, 8192, 64}},
    gemm_class{"decoding", {1, 96, 1}, {2048, 14336, 256}, {2048, 14336, 256}},
    gemm_class{"long_k", {64, 640, 64}, {64, 640, 64}, {8192, 65536, 256}},
    gemm_class{"short_k", {4096, 16384, 128}, {2048, 8192, 128}, {64, 512, 64}}};

/// A layer with square images and filters, padded so that a stride of 1 keeps the size.
struct conv_shape {
  int batch;
  int side;
  int channels;
  int filters;
  int taps;
  int stride;

  [[nodiscard]] int output_side() const { return (side - 1) / stride + 1; }
  [[nodiscard]] cs::coords<4> images() const { return {batch, side, side, channels}; }
  [[nodiscard]] cs::coords<4> weights() const { return {filters, taps, taps, channels}; }
  [[nodiscard]] cs::coords<4> result() const {
    return {batch, output_side(), output_side(), filters};
  }
  [[nodiscard]] cs::tma::window<2> window() const {
    return {.padding = {taps / 2, taps / 2}, .stride = {stride, stride}};
  }
  [[nodiscard]] double flop() const {
    return 2.0 * batch * output_side() * output_side() * filters * taps * taps * channels;
  }
  [[nodiscard]] std::string name() const {
    const auto pair = [](int size) { return std::to_string(size) + "x" + std::to_string(size); };
    return std::to_string(batch) + "x" + pair(side) + "x" + std::to_string(channels) + "_" +
           pair(taps) + "x" + std::to_string(filters) + (stride == 1 ? "" : "_stride2");
  }
};

/// Draws a layer of up to half a TFLOP, and up to 2^27 input elements.
inline conv_shape draw_conv(std::mt19937& random, int taps) {
  constexpr size_range channels{64, 1280, 64};
  for (;;) {
    const conv_shape shape{size_range{1, 256, 1}.draw(random),
                           size_range{7, 64, 1}.draw(random),
                           channels.draw(random),
                           channels.draw(random),
                           taps,
                           random() % 5 == 0 ? 2 : 1};
    if (shape.flop() <= 5e11 && cs::index_space(shape.images()).size() <= 1 << 27) return shape;
  }
}

}  // namespace bench
