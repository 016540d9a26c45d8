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

using gemm_tilings = tiling_list<
    tiling<128, 256, 2, cluster{2, 1}>, tiling<256, 192, 2, cluster{1, 2}>,
    tiling<256, 160, 2, cluster{1, 2}>, tiling<192, 160, 3, cluster{1, 2}>,
    tiling<128, 224, 2, cluster{1, 2}>, tiling<128, 192, 2>, tiling<192, 128, 3, cluster{1, 2}>,
    tiling<192, 112, 3, cluster{1, 2}>, tiling<128, 160, 2, cluster{1, 2}>,
    tiling<128, 144, 2, cluster{1, 2}>, tiling<192, 96, 3, cluster{1, 2}>, tiling<128, 128, 2>,
    tiling<128, 128, 2, cluster{1, 2}>, tiling<128, 128, 2, cluster{1, 4}>,
    tiling<128, 112, 2, cluster{1, 2}>, tiling<128, 112, 2, cluster{1, 4}>,
    tiling<128, 96, 2, cluster{1, 4}>, tiling<192, 64, 3, cluster{1, 4}>,
    tiling<128, 80, 2, cluster{1, 4}>, tiling<128, 64, 2, cluster{1, 4}, 128>, tiling<64, 192, 1>,
    tiling<64, 128, 1>, tiling<64, 96, 1, cluster{1, 4}, 128>, tiling<64, 64, 1, cluster{}, 128>,
    tiling<64, 64, 1, cluster{1, 4}, 128>, tiling<64, 32, 1, cluster{}, 128>, swapped_tiling<16>,
    swapped_tiling<32>, swapped_tiling<80>>;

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
  const bool early = tiled_problem<Tiling>(describe(stream, a, b)).gains_by_overlap(split);
  if (Tiling::is_swapped) std::swap(a, b);
  run(stream, source{typename source::a_map(a), typename source::b_map(b)}, c, epilogue, split,
      early);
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
