// Chooses a tiling and a split of K for a problem, by estimating the time of each.
//
// The weights are fitted to the times of 1,300 random problems on H100s, with inputs that miss L2.
// The fit counts both the error in the logarithm of each time, and what a wrong choice loses.
// benchmarks/time_tilings.cu measures such times, and how well the model chooses.
#pragma once

#include <array>
#include <cmath>
#include <limits>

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
  /// Whether A comes through an im2col map, whose rows take longer.
  bool gathered;
  /// Whether the operands' rows start on 128-byte lines. If not, each fetch touches two lines.
  bool aligned;
  cs::index64 multiprocessors;
};

/// A problem, cut into the tiles of `Tiling`.
template <class Tiling>
  requires(Tiling::depth > 0)
class tiled_problem {
 public:
  explicit tiled_problem(const problem& size)
      : size_(size),
        rows_(Tiling::is_swapped ? size.columns : size.rows),
        columns_(Tiling::is_swapped ? size.rows : size.columns),
        down_(cs::ceil_div(rows_, Tiling::rows * Tiling::cluster_rows) * Tiling::cluster_rows),
        across_(cs::ceil_div(columns_, Tiling::columns * Tiling::cluster_columns) *
                Tiling::cluster_columns),
        wave_(resident_blocks(size.multiprocessors)),
        left_(down_ * across_ % wave_),
        steps_(size.taps * cs::ceil_div(size.depth, Tiling::depth)) {}

  /// The ways to divide the last wave that are worth an estimate.
  [[nodiscard]] std::array<wgmma::k_split, 4> splits() const {
    const cs::index64 wave = wave_;
    if (left_ == 0 || steps_ < 4) return {};
    const cs::index64 most = cs::min(wave / left_, steps_ / 2);
    return {wgmma::k_split{}, wgmma::split_k(most, wave),
            wgmma::split_k(cs::max(most / 2, 1), wave),
            most < 4 ? wgmma::stream_k(wave) : wgmma::k_split{}};
  }

  /// Estimates the time of the kernel and of its reduction.
  [[nodiscard]] double microseconds(wgmma::k_split split) const {
    constexpr double never = std::numeric_limits<double>::infinity();
    if (Tiling::cluster_size > size_.multiprocessors) return never;
    // A swapped tiling's stores are slow unless its one column of tiles is the whole result.
    if (Tiling::is_swapped && across_ > 1) return never;
    // Clusters of one-consumer blocks are for few rows, or a split. Otherwise they run up to 40%
    // behind their estimate, and slower than the same tiles with no cluster.
    if (Tiling::consumers == 1 && Tiling::cluster_size > 1 && split.parts == 1 && rows_ > 128)
      return never;
    constexpr double launch = Tiling::cluster_size == 2  ? 1.89
                              : Tiling::cluster_size > 2 ? 1.05
                                                         : 1.22;
    // Narrow strips take more synchronizations, and write only part of each line.
    constexpr double store =
        (Tiling::is_swapped ? 3.45e-4 : 3.1e-5 + 9.18e-4 / Tiling::strip) * area;
    const double wave = real(wave_);
    const double left = real(left_);
    const double pieces = split.parts == 0 ? wave : left * real(split.parts);
    // If all tiles are split, fewer blocks fetch the same lines at the same time, and under
    // stream-K fewer still.
    const bool all_split = split.parts != 1 && down_ * across_ < wave_;
    const double scatter = !all_split ? 1 : split.parts == 0 ? 1.44 : 1.3;
    double busy = real(down_ * across_ / wave_) * (real(steps_) * step(wave, 1) + store);
    if (left > 0)
      busy += std::ceil(real(steps_) * left / pieces) * step(pieces, scatter) +
              (split.parts == 1 ? store : 0);
    const double elements = real(size_.a_elements) +
                            real(size_.columns) * real(size_.depth * size_.taps) +
                            real(rows_) * real(columns_);
    const double slots = split.parts == 0 ? pieces + left : pieces;
    const double saved = real(cs::min(rows_, Tiling::rows)) * Tiling::columns;
    const double reduction = split.parts == 1 ? 0 : 2.64 + 2.95e-6 * slots * saved;
    return launch + slowest(busy, elements / 1.57e6) + reduction;
  }

  /// Whether the next GEMM should start early. That hides its setup, but its blocks then take the
  /// multiprocessors in the order in which they come free. It costs more than it saves if a
  /// memory-bound grid crowds into part of the chip, or if the blocks that share a long K scatter.
  [[nodiscard]] bool gains_by_overlap(wgmma::k_split split) const {
    const cs::index64 tiles = down_ * across_;
    if (size_.rows <= 128 && split.parts == 1) return 2 * tiles <= wave_ || 5 * tiles > 4 * wave_;
    return size_.rows <= 96 || split.parts == 1 || tiles >= wave_ || microseconds(split) < 23;
  }

 private:
  static constexpr double area = Tiling::rows * Tiling::columns;

  static double real(cs::index64 value) { return static_cast<double>(value.value()); }

  // A cluster must lie within one GPC, so clusters of four leave about one multiprocessor in eleven
  // idle.
  static cs::index64 resident_blocks(cs::index64 multiprocessors) {
    if (Tiling::cluster_size <= 2) return multiprocessors;
    const cs::index64 usable = multiprocessors * 10 / 11;
    return cs::max(usable / Tiling::cluster_size, 1) * Tiling::cluster_size;
  }

  // A smooth maximum, because times that overlap never do so perfectly.
  static double slowest(std::same_as<double> auto... times) {
    return std::sqrt(std::sqrt(((times * times * times * times) + ...)));
  }

  // The time of one step along K, while `blocks` blocks are running. `scatter` scales the cost of
  // their fetches.
  [[nodiscard]] double step(double blocks, double scatter) const {
    constexpr double lines = Tiling::depth / 64.0;
    constexpr double a_share = 1.0 / Tiling::cluster_columns;
    constexpr double b_share = 1.0 / Tiling::cluster_rows;
    const double touched = size_.aligned ? 1 : 1.87;
    const double a_rows = Tiling::rows * a_share * touched * (size_.gathered ? 1.25 : 1);
    const double b_rows = Tiling::columns * b_share * touched;
    // A row past the tensor's edge costs more than a real one, and the edge's blocks finish last.
    const double a_outside = real(cs::ceil_div(rows_, Tiling::rows) * Tiling::rows - rows_);
    const double b_outside =
        real(cs::ceil_div(columns_, Tiling::columns) * Tiling::columns - columns_);
    const double own_fetch = 8.69e-4 * lines *
                             (a_rows + b_rows + 1.15 * std::min(a_outside, Tiling::rows * a_share) +
                              0.588 * std::min(b_outside, Tiling::columns * b_share));
    // Neighbouring blocks fetch the same rows of B, which makes them cheaper even without
    // multicast.
    const double fetched = a_rows + b_rows * (Tiling::cluster_rows > 1 ? 1 : 0.6);
    const double outside = a_outside * a_share / real(down_) + b_outside * b_share / real(across_);
    const double shared_fetch = blocks * lines * (1.33e-5 * scatter * fetched + 2.77e-5 * outside);
    // The clock falls as more of the chip multiplies.
    const double multiply =
        lines * 1.52e-5 * Tiling::rows * std::max(Tiling::columns, 80) * (1 + 8.78e-4 * blocks);
    const double staged = lines * 4.51e-4 * (Tiling::rows + Tiling::columns);
    const double latency = 0.472 / (Tiling::stage_count - 1);
    return slowest(multiply, latency, own_fetch, shared_fetch, staged) +
           (Tiling::cluster_size > 1 ? 0.0281 : 0);
  }

  problem size_;
  cs::index64 rows_;
  cs::index64 columns_;
  cs::index64 down_;
  cs::index64 across_;
  cs::index64 wave_;  // the blocks that run at once
  cs::index64 left_;  // the tiles of the last, partly filled wave
  cs::index64 steps_;
};

/// Calls `use(tiling, split)` with the pair whose estimate is lowest. An empty problem gets the
/// first tiling.
template <class... Tilings, class Use>
  requires(std::invocable<Use, Tilings, wgmma::k_split> && ...)
void with_best_tiling(tiling_list<Tilings...> /*all*/, const problem& size, Use use) {
  double least = 0;
  void (*run)(Use&, wgmma::k_split) = nullptr;
  wgmma::k_split best;
  const auto consider = [&]<class Tiling>(Tiling /*tiling*/) {
    const tiled_problem<Tiling> tiled(size);
    for (const wgmma::k_split split : tiled.splits()) {
      if (const double time = tiled.microseconds(split); run == nullptr || time < least) {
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
