// Chooses a tiling and a split of K for a problem, by estimating the time of each.
#pragma once

#include <cmath>
#include <limits>
#include <tuple>

#include "tiling.hpp"

namespace matmul {

/// What the estimate needs to know of a GEMM or a convolution.
struct problem {
  cs::index64 rows;
  cs::index64 columns;
  /// K is `taps` runs of `depth` elements. A GEMM has one tap.
  cs::index64 depth;
  cs::index64 taps;
  /// The size of A in memory, which is less than rows times K for a convolution.
  cs::index64 a_elements;
  /// Whether the operands' rows start on 128-byte lines. If not, each fetch touches two lines.
  bool aligned;
  cs::index64 multiprocessors;
};

/// Returns the estimated time in microseconds.
template <class Tiling>
  requires(Tiling::depth > 0)
double estimate(const problem& size, wgmma::k_split split) {
  const auto real = [](cs::index64 value) { return static_cast<double>(value.value()); };
  constexpr double area = Tiling::rows * Tiling::columns;
  constexpr int cluster = Tiling::cluster_rows * Tiling::cluster_columns;
  const double tiles = real(cs::ceil_div(size.rows, Tiling::rows * Tiling::cluster_rows) *
                            cs::ceil_div(size.columns, Tiling::columns * Tiling::cluster_columns)) *
                       cluster;
  const double steps = real(size.taps * cs::ceil_div(size.depth, Tiling::depth));
  const double wave = real(size.multiprocessors);
  const double left = std::fmod(tiles, wave);
  const double pieces = split.parts == 0 ? wave : left * real(split.parts);
  const double last = left == 0 ? 0 : std::ceil(steps * left / pieces);
  const int fetched = Tiling::rows / Tiling::cluster_columns + Tiling::columns / Tiling::cluster_rows;
  const double step = Tiling::depth * std::max(area / 3.0e6, fetched * (size.aligned ? 2e-5 : 3e-5));
  return (std::floor(tiles / wave) * steps + last) * step + (split.parts == 1 ? 0 : 2 + area / 8000);
}

/// Calls `use(tiling, split)` with the pair whose estimate is lowest.
template <class... Tilings, class Use>
  requires(std::invocable<Use, Tilings, wgmma::k_split> && ...)
void with_best_tiling(tiling_list<Tilings...> /*all*/, const problem& size, Use use) {
  double least = std::numeric_limits<double>::infinity();
  void (*run)(Use&, wgmma::k_split) = nullptr;
  wgmma::k_split best;
  const auto consider = [&]<class Tiling>(Tiling /*tiling*/) {
    const cs::index64 tiles = cs::ceil_div(size.rows, Tiling::rows * Tiling::cluster_rows) *
                              cs::ceil_div(size.columns, Tiling::columns * Tiling::cluster_columns) *
                              Tiling::cluster_rows * Tiling::cluster_columns;
    const cs::index64 wave = size.multiprocessors;
    const cs::index64 most_parts = wave / cs::max(tiles % wave, 1);
    for (const wgmma::k_split split :
         {wgmma::k_split{}, wgmma::split_k(most_parts, wave), wgmma::stream_k(wave)}) {
      if (const double time = estimate<Tiling>(size, split); time < least) {
        least = time;
        best = split;
        run = [](Use& call, wgmma::k_split chosen) { call(Tiling{}, chosen); };
      }
    }
  };
  (consider(Tilings{}), ...);
  run(use, best);
}

}  // namespace matmul
