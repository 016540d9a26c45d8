// Normalizes each row of a matrix to mean 0 and variance 1, and then scales and shifts it.
#pragma once

#include <cudasafe/kernel.hpp>

namespace rowwise {

namespace cs = cudasafe;
using input = cs::noalias_span<const float>;

inline constexpr float epsilon = 1e-5f;

static __global__ void layer_norm(cs::block_of<256> block, int columns, input in, input gain,
                                  input bias, cs::device_span<float> out) {
  const auto x = in.subspan(cs::block_index() * columns, columns);
  const auto y = out.subspan(cs::block_index() * columns, columns);
  const auto count = static_cast<float>(columns);
  float sum = 0;
  for (const cs::index64 j : block.stride(columns)) sum += x[j];
  const float mean = block.sum(sum) / count;
  float squares = 0;
  for (const cs::index64 j : block.stride(columns)) squares += (x[j] - mean) * (x[j] - mean);
  const float scale = rsqrtf(block.sum(squares) / count + epsilon);
  for (const cs::index64 j : block.stride(columns))
    y[j] = (x[j] - mean) * scale * gain[j] + bias[j];
}

}  // namespace rowwise
