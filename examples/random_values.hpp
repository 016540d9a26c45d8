// Input for the examples.
#pragma once

#include <cudasafe/core/index64.hpp>
#include <random>
#include <vector>

/// `count` values from -`limit` to `limit`.
inline std::vector<float> random_values(cudasafe::index64 count, unsigned seed, float limit = 1) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> distribution(-limit, limit);
  std::vector<float> values(count);
  for (float& value : values) value = distribution(random);
  return values;
}
