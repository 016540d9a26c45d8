// A two-dimensional NHWC convolution as an implicit GEMM. The GEMM's rows are output pixels and its
// columns are filters. An im2col map gathers the inputs for each filter tap as they are needed.
#pragma once

#include <stdexcept>

#include "cost_model.hpp"
#include "kernel.hpp"

namespace matmul {

using const_tensor = cs::device_mdspan<const bf16, cs::dims<4>>;
using tensor = cs::device_mdspan<bf16, cs::dims<4>>;

template <class Tiling>
  requires(Tiling::depth > 0)
struct convolution {
  using tiling = Tiling;
  using a_map =
      tma::tensor_map<tma::im2col, typename Tiling::a_tile, 4, typename Tiling::a_multicast>;
  using b_map = tma::tensor_map<tma::tiled, typename Tiling::b_tile, 4, tma::axes<0, 3>,
                                typename Tiling::b_multicast>;

  a_map a;
  b_map b;

  [[nodiscard]] cs::index64 steps() const {
    const auto [filters, height, width, channels] = b.tile_counts();
    return height * width * channels;
  }

  // The taps of one tile of channels come together, so that they find its pixels in L2.
  __device__ void load(auto& producer, const wgmma::tile_work& work) const {
    const int height = cs::narrow<int>(b.tile_counts()[1]);
    const int width = cs::narrow<int>(b.tile_counts()[2]);
    int s = work.first_step % width;
    int r = work.first_step / width % height;
    int c = work.first_step / width / height;
    for (int step = 0; step < work.steps; ++step) {
      producer.load(tma::pixels_from(a, work.row * Tiling::rows, {r, s}, c),
                    tma::tile_at(b, {work.column, r, s, c}));
      if (++s < width) continue;
      s = 0;
      if (++r < height) continue;
      r = 0;
      ++c;
    }
  }
};

using conv_tilings =
    tiling_list<tiling<128, 256, 2, cluster{2, 1}>, tiling<128, 192, 2, cluster{2, 1}>,
                tiling<128, 160, 2, cluster{2, 1}>, tiling<256, 128, 2, cluster{2, 1}>,
                tiling<192, 128, 3, cluster{1, 2}>, tiling<192, 128, 3>, tiling<128, 128, 2>,
                tiling<128, 96, 2>, tiling<256, 64, 2>, tiling<64, 128, 1>, tiling<64, 64, 1>>;

/// Like `conv`, but uses the tiling and the split that the caller chooses.
template <class Tiling, epilogue_function Epilogue = identity_epilogue>
  requires(Tiling::depth > 0)
void conv_with(cs::stream_ref stream, const_tensor images, const_tensor filters, tensor result,
               tma::window<2> window, const Epilogue& epilogue = {}, wgmma::k_split split = {}) {
  using source = convolution<Tiling>;
  window.filter = {filters.extent(1), filters.extent(2)};
  const source operands{typename source::a_map(images, window), typename source::b_map(filters)};
  const auto [n, p, q] = operands.a.output_shape();
  if (filters.extent(3) != images.extent(3) ||
      result.shape() != cs::coords{n, p, q, filters.extent(0)}) {
    throw std::invalid_argument(
        "conv takes images as (N, H, W, C), filters as (K, R, S, C) and the result as (N, P, Q, "
        "K)");
  }
  const auto matrix = cs::reshape(result, {n * p * q, filters.extent(0)});
  run(stream, operands, matrix, epilogue, split);
}

/// Convolves `images` (N, H, W, C) with `filters` (K, R, S, C) into `result` (N, P, Q, K). C and K
/// must be multiples of 8. The filter size comes from `filters`, and `window.filter` is ignored.
template <epilogue_function Epilogue = identity_epilogue>
void conv(cs::stream_ref stream, const_tensor images, const_tensor filters, tensor result,
          const tma::window<2>& window, const Epilogue& epilogue = {}) {
  const cs::index64 pixels = result.extent(0) * result.extent(1) * result.extent(2);
  const cs::index64 taps = filters.extent(1) * filters.extent(2);
  const problem size{.rows = pixels,
                     .columns = result.extent(3),
                     .depth = filters.extent(3),
                     .taps = taps,
                     .a_elements = cs::min(images.size(), pixels * taps * images.extent(3)),
                     .gathered = true,
                     .aligned = images.extent(3) % 64 == 0,
                     .multiprocessors = stream.device().multiprocessors()};
  with_best_tiling(conv_tilings{}, size, [&]<class Tiling>(Tiling /*best*/, wgmma::k_split split) {
    conv_with<Tiling>(stream, images, filters, result, window, epilogue, split);
  });
}

}  // namespace matmul
