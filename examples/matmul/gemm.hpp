// Computes C = epilogue(A * transpose(B)) on bf16 matrices, and accumulates in fp32.
#pragma once

#include <stdexcept>

#include "kernel.hpp"

namespace matmul {

using const_matrix = cs::device_mdspan<const bf16, cs::dims<2>, cs::pitched>;

template <class Tiling>
  requires(Tiling::depth > 0)
struct matrices {
  using tiling = Tiling;
  using a_map =
      tma::tensor_map<tma::tiled, typename Tiling::a_tile, 2, typename Tiling::a_multicast>;
  using b_map =
      tma::tensor_map<tma::tiled, typename Tiling::b_tile, 2, typename Tiling::b_multicast>;

  a_map a;
  b_map b;

  [[nodiscard]] __device__ int steps() const { return cs::narrow<int>(a.tile_counts()[1]); }

  __device__ void load(auto& producer, cs::index64 i, cs::index64 j) const {
    for (int k = 0; k < steps(); ++k)
      producer.load(tma::tile_at(a, {i, k}), tma::tile_at(b, {j, k}));
  }
};

using gemm_tilings =
    tiling_list<tiling<128, 256, 2, pairing::rows>, tiling<256, 192, 2, pairing::columns>,
                tiling<128, 128, 2, pairing::rows>, tiling<128, 64, 1, pairing::columns>,
                tiling<64, 128, 1, pairing::none>>;

/// Like `gemm`, but uses the tiling that the caller chooses.
template <class Tiling, class Result, std::copy_constructible Epilogue = identity_epilogue>
  requires std::constructible_from<typename Tiling::c_map, Result>
void gemm_with(cs::stream_ref stream, const_matrix a, const_matrix b, Result&& c,
               const Epilogue& epilogue = {}) {
  using source = matrices<Tiling>;
  if (a.extent(1) != b.extent(1) || c.shape() != cs::coords{a.extent(0), b.extent(0)}) {
    throw std::invalid_argument("gemm takes A as (M, K), B as (N, K) and C as (M, N)");
  }
  // An L2 promotion of 256 bytes helps only if the rows start at multiples of 256 bytes.
  const bool aligned = a.stride(0) % 128 == 0 && b.stride(0) % 128 == 0;
  const tma::l2_promotion promotion =
      aligned ? tma::l2_promotion::bytes256 : tma::l2_promotion::bytes128;
  run(stream, source{typename source::a_map(a, promotion), typename source::b_map(b, promotion)},
      typename Tiling::c_map(c), epilogue);
}

/// Multiplies `a` (M, K) by the transpose of `b` (N, K) into `c`, an (M, N) array or view. Pitched
/// arrays may have any size. If TMA cannot address an operand, this throws a `usage_error` that
/// says why.
template <class Result, std::copy_constructible Epilogue = identity_epilogue>
  requires requires(Result c) { c.shape(); }
void gemm(cs::stream_ref stream, const_matrix a, const_matrix b, Result&& c,
          const Epilogue& epilogue = {}) {
  with_best_tiling(
      gemm_tilings{}, stream.device(), a.extent(0), b.extent(0), a.extent(1),
      a.stride(0) % 64 == 0 && b.stride(0) % 64 == 0,
      [&]<class Tiling>(Tiling /*best*/) { gemm_with<Tiling>(stream, a, b, c, epilogue); });
}

}  // namespace matmul
