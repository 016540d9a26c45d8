// A two-dimensional NHWC convolution as an implicit GEMM. The GEMM's rows are output pixels and its
// columns are filters. An im2col map gathers the inputs for each filter tap as they are needed.
#pragma once

#include <stdexcept>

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

  [[nodiscard]] __device__ int steps() const {
    const auto [filters, height, width, channels] = b.tile_counts();
    return cs::narrow<int>(height * width * channels);
  }

  __device__ void load(auto& producer, cs::index64 i, cs::index64 j) const {
    const auto [filters, height, width, channels] = b.tile_counts();
    for (int r = 0; r < height; ++r) {
      for (int s = 0; s < width; ++s) {
        for (int c = 0; c < channels; ++c)
          producer.load(tma::pixels_from(a, i * Tiling::rows, {r, s}, c),
                        tma::tile_at(b, {j, r, s, c}));
      }
    }
  }
};

using conv_tilings =
    tiling_list<tiling<128, 256, 2, pairing::rows>, tiling<192, 128, 3, pairing::columns>,
                tiling<192, 128, 3, pairing::none>, tiling<256, 64, 2, pairing::none>>;

/// Like `conv`, but uses the tiling that the caller chooses.
template <class Tiling, std::copy_constructible Epilogue = identity_epilogue>
  requires(Tiling::depth > 0)
void conv_with(cs::stream_ref stream, const_tensor images, const_tensor filters, tensor result,
               tma::window<2> window, const Epilogue& epilogue = {}) {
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
  run(stream, operands, typename Tiling::c_map(cs::reshape(result, {n * p * q, filters.extent(0)})),
      epilogue);
}

/// Convolves `images` (N, H, W, C) with `filters` (K, R, S, C) into `result` (N, P, Q, K). C and K
/// must be multiples of 8. The filter size comes from `filters`, and `window.filter` is ignored.
template <std::copy_constructible Epilogue = identity_epilogue>
void conv(cs::stream_ref stream, const_tensor images, const_tensor filters, tensor result,
          const tma::window<2>& window, const Epilogue& epilogue = {}) {
  with_best_tiling(conv_tilings{}, stream.device(),
                   result.extent(0) * result.extent(1) * result.extent(2), result.extent(3),
                   filters.size() / cs::max(filters.extent(0), 1), images.extent(3) % 64 == 0,
                   [&]<class Tiling>(Tiling /*best*/) {
                     conv_with<Tiling>(stream, images, filters, result, window, epilogue);
                   });
}

}  // namespace matmul
