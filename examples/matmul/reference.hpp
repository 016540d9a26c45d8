// Random bf16 data, and a check of results against exact values.
#pragma once

#include <cuda_bf16.h>

#include <algorithm>
#include <cmath>
#include <cudasafe/core.hpp>
#include <random>
#include <vector>

namespace matmul {

/// Values from -1 to 1.
inline std::vector<__nv_bfloat16> random_values(cudasafe::index64 count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<__nv_bfloat16> values(count);
  for (__nv_bfloat16& value : values) value = std::uniform_real_distribution(-1.0f, 1.0f)(random);
  return values;
}

/// Whether each value is `exact(position)`, but for its rounding to bf16 and `slack`. NaN is not.
template <std::invocable<cudasafe::index64> Exact>
bool agrees(const std::vector<__nv_bfloat16>& values, Exact exact, double slack = 1e-3) {
  for (cudasafe::index64 i = 0; i < values.size(); ++i) {
    const double expected = exact(i);
    if (!(std::abs(static_cast<float>(values[i]) - expected) <= std::abs(expected) / 256 + slack))
      return false;
  }
  return true;
}

/// The dot product of `count` elements from each position, in fp64.
inline double dot(const std::vector<__nv_bfloat16>& a, cudasafe::index64 in_a,
                  const std::vector<__nv_bfloat16>& b, cudasafe::index64 in_b,
                  cudasafe::index64 count) {
  double sum = 0;
  for (cudasafe::index64 i = 0; i < count; ++i)
    sum += double{static_cast<float>(a[in_a + i])} * static_cast<float>(b[in_b + i]);
  return sum;
}

}  // namespace matmul
