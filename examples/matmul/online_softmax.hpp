// A softmax that sees its scores one tile at a time, as in FlashAttention.
#pragma once

#include "attention_tensors.hpp"

namespace attention {

/// The running maximum and sum of each of a warpgroup's 64 rows of scores.
template <int D>
class online_softmax {
 public:
  /// Replaces each score by its weight, relative to the row's new maximum. Returns the factor by
  /// which the caller must rescale the output that it has accumulated so far.
  template <int Keys>
  __device__ __forceinline__ wgmma::row_values<64> weigh(wgmma::accumulator<64, Keys>& scores) {
    auto rescale = scores.reduce_rows([](float a, float b) { return fmaxf(a, b); });
    rescale.for_each(
        [](int /*row*/, float& value, float& maximum, float& sum) {
          const float new_maximum = fmaxf(maximum, value * score_scale<D>);
          value = wgmma::fast_exp2(maximum - new_maximum);
          maximum = new_maximum;
          sum *= value;
        },
        maximum_, sum_);
    scores.for_each(
        [](int /*row*/, int /*key*/, float& score, float maximum, float& sum) {
          score = wgmma::fast_exp2(score * score_scale<D> - maximum);
          sum += score;
        },
        maximum_, sum_);
    return rescale;
  }

  /// Divides the output by the sum of its weights. Returns each row's log-sum-exp, in base 2.
  __device__ __forceinline__ wgmma::row_values<64> finish(wgmma::accumulator<64, D>& output) {
    auto inverse = sum_.reduce([](float a, float b) { return a + b; });
    inverse.for_each(
        [](int /*row*/, float& sum, float& maximum) {
          maximum += __log2f(sum);
          sum = sum > 0 ? __fdividef(1, sum) : 0;
        },
        maximum_);
    scale(output, inverse);
    return maximum_;
  }

  /// Multiplies each row of `output` by its factor.
  __device__ __forceinline__ static void scale(wgmma::accumulator<64, D>& output,
                                               const wgmma::row_values<64>& factors) {
    output.for_each(
        [](int /*row*/, int /*column*/, float& value, float factor) { value *= factor; }, factors);
  }

 private:
  // This is finite, so that a row whose keys are all masked so far gets weights of 0, and not NaN.
  wgmma::row_values<64> maximum_{-1e30f};
  wgmma::row_partials<64> sum_;
};

}  // namespace attention
