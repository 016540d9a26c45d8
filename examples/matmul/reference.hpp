// Random bf16 data, and a check of results against exact values.
#pragma once

#include <cuda_bf16.h>

#include <algorithm>
#include <cmath>
#include <cudasafe/core.hpp>
#include <random>
#include <vector>

namespace matmul {

/// Returns `count` random values from -`limit` to `limit`.
inline std::vector<__nv_bfloat16> random_values(cudasafe::index64 count, unsigned seed,
                                                float limit = 1) {
  std::minstd_rand random(seed);
  std::vector<__nv_bfloat16> values(count);
  for (__nv_bfloat16& value : values) value = std::uniform_real_distribution(-limit, limit)(random);
  return values;
}

/// Returns whether each value equals `exact(position)`, to within bf16 rounding plus an absolute
/// `tolerance`. A NaN never agrees.
template <std::invocable<cudasafe::index64> Exact>
bool agrees(const std::vector<__nv_bfloat16>& values, Exact exact, double tolerance = 1e-3) {
  for (cudasafe::index64 i = 0; i < values.size(); ++i) {
    const double expected = exact(i);
    if (!(std::abs(static_cast<float>(values[i]) - expected) <=
          std::abs(expected) / 256 + tolerance))
      return false;
  }
  return true;
}

/// Returns the fp64 dot product of the `count` elements that start at `a[in_a]` and at `b[in_b]`.
inline double dot(const std::vector<__nv_bfloat16>& a, cudasafe::index64 in_a,
                  const std::vector<__nv_bfloat16>& b, cudasafe::index64 in_b,
                  cudasafe::index64 count) {
  double sum = 0;
  for (cudasafe::index64 i = 0; i < count; ++i)
    sum += double{static_cast<float>(a[in_a + i])} * static_cast<float>(b[in_b + i]);
  return sum;
}

}  // namespace matmul
