// Computes C = epilogue(A * transpose(B)) on bf16 matrices, and accumulates in fp32.
#pragma once

#include <stdexcept>

#include "cost_model.hpp"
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

  [[nodiscard]] cs::index64 steps() const { return a.tile_counts()[1]; }

  __device__ void load(auto& producer, const wgmma::tile_work& work) const {
    for (int k = work.first_step; k < work.first_step + work.steps; ++k)
      producer.load(tma::tile_at(a, {work.row, k}), tma::tile_at(b, {work.column, k}));
  }
};

using gemm_tilings =
    tiling_list<tiling<128, 256, 2, pairing::rows>, tiling<256, 192, 2, pairing::columns>,
                tiling<192, 192, 3, pairing::rows>, tiling<128, 192, 2, pairing::rows>,
                tiling<192, 128, 3, pairing::columns>, tiling<128, 160, 2, pairing::rows>,
                tiling<128, 144, 2, pairing::rows>, tiling<128, 128, 2, pairing::rows>,
                tiling<128, 128, 2, pairing::none>, tiling<128, 96, 2, pairing::columns>,
                tiling<64, 128, 1, pairing::none>, tiling<64, 64, 1, pairing::none, 128>,
                tiling<64, 32, 1, pairing::none, 128>, swapped_tiling<16>, swapped_tiling<32>,
                swapped_tiling<48>, swapped_tiling<80>, swapped_tiling<96>>;

/// Describes the product of `a` and the transpose of `b` to the cost model.
inline problem describe(cs::stream_ref stream, const_matrix a, const_matrix b) {
  return {.rows = a.extent(0),
          .columns = b.extent(0),
          .depth = a.extent(1),
          .taps = 1,
          .a_elements = a.size(),
          .gathered = false,
          .aligned = a.stride(0) % 64 == 0 && b.stride(0) % 64 == 0,
          .multiprocessors = stream.device().multiprocessors()};
}

/// Like `gemm`, but uses the tiling and the split that the caller chooses.
template <class Tiling, class Result, epilogue_function Epilogue = identity_epilogue>
  requires std::constructible_from<typename Tiling::c_map, Result>
void gemm_with(cs::stream_ref stream, const_matrix a, const_matrix b, Result&& c,
               const Epilogue& epilogue = {}, wgmma::k_split split = {}) {
  using source = matrices<Tiling>;
  if (a.extent(1) != b.extent(1) || c.shape() != cs::coords{a.extent(0), b.extent(0)}) {
    throw std::invalid_argument("gemm takes A as (M, K), B as (N, K) and C as (M, N)");
  }
  // An L2 promotion of 256 bytes helps only if the rows start at multiples of 256 bytes.
  const bool aligned = a.stride(0) % 128 == 0 && b.stride(0) % 128 == 0;
  const tma::l2_promotion promotion =
      aligned ? tma::l2_promotion::bytes256 : tma::l2_promotion::bytes128;
  if (Tiling::is_swapped) std::swap(a, b);
  run(stream, source{typename source::a_map(a, promotion), typename source::b_map(b, promotion)}, c,
      epilogue, split);
}

/// Multiplies `a` (M, K) by the transpose of `b` (N, K) into `c`, an (M, N) array or view. Pitched
/// arrays may have any size. If TMA cannot address an operand, this throws a `usage_error` that
/// says why.
template <class Result, epilogue_function Epilogue = identity_epilogue>
  requires requires(Result c) { c.shape(); }
void gemm(cs::stream_ref stream, const_matrix a, const_matrix b, Result&& c,
          const Epilogue& epilogue = {}) {
  with_best_tiling(gemm_tilings{}, describe(stream, a, b),
                   [&]<class Tiling>(Tiling /*best*/, wgmma::k_split split) {
                     gemm_with<Tiling>(stream, a, b, c, epilogue, split);
                   });
}

}  // namespace matmul
