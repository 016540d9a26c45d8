// The softmax of each row of a matrix, with one block for each row.
#pragma once

#include <cmath>
#include <cudasafe/kernel.hpp>

namespace rowwise {

namespace cs = cudasafe;
using input = cs::noalias_span<const float>;

static __global__ void softmax(cs::block_of<256> block, int columns, input in,
                               cs::device_span<float> out) {
  const auto x = in.subspan(cs::block_index() * columns, columns);
  const auto y = out.subspan(cs::block_index() * columns, columns);
  float most = -INFINITY;
  for (const cs::index64 j : block.stride(columns)) most = fmaxf(most, x[j]);
  most = block.max(most);
  float sum = 0;
  for (const cs::index64 j : block.stride(columns)) sum += expf(x[j] - most);
  const float scale = 1 / block.sum(sum);
  for (const cs::index64 j : block.stride(columns)) y[j] = expf(x[j] - most) * scale;
}

}  // namespace rowwise
