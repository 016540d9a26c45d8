// A matrix product of any size, in which each block computes a square of the result.
#pragma once

#include <cudasafe/kernel.hpp>

namespace tiled {

namespace cs = cudasafe;
// 32-bit offsets make the loop shorter, and narrow_view checks that they are enough.
using matrix = cs::device_mdspan<float, cs::dims32<2>>;
using const_matrix = cs::device_mdspan<const float, cs::dims32<2>>;

inline constexpr int side = 32;
using tile = cs::shared_array<float, side, side>;

static __global__ void product(cs::block_of<side, side> /*block*/, tile a_tile, tile b_tile,
                               const_matrix a, const_matrix b, matrix c) {
  const auto x = static_cast<int>(threadIdx.x);
  const auto y = static_cast<int>(threadIdx.y);
  const int row = static_cast<int>(blockIdx.y) * side + y;
  const int column = static_cast<int>(blockIdx.x) * side + x;
  float sum = 0;
  for (int k = 0; k < a.extent(1); k += side) {
    const float from_a = row < a.extent(0) && k + x < a.extent(1) ? a(row, k + x) : 0;
    const float from_b = k + y < b.extent(0) && column < b.extent(1) ? b(k + y, column) : 0;
    cs::shared_arrays(a_tile, b_tile).write([&](auto a_slots, auto b_slots) {
      a_slots(y, x) = from_a;
      b_slots(y, x) = from_b;
    });
    for (int i = 0; i < side; ++i) sum += a_tile(y, i) * b_tile(i, x);
  }
  if (row < c.extent(0) && column < c.extent(1)) c(row, column) = sum;
}

/// Computes c = a * b. The launch supplies the block size and the two tiles.
static void multiply(cs::stream_ref stream, cs::device_mdspan<const float, cs::dims<2>> a,
                     cs::device_mdspan<const float, cs::dims<2>> b,
                     cs::device_mdspan<float, cs::dims<2>> c) {
  const cs::blocks grid{cs::ceil_div(c.extent(1), side), cs::ceil_div(c.extent(0), side)};
  cs::launch(stream, grid, product, cs::narrow_view(a), cs::narrow_view(b), cs::narrow_view(c));
}

}  // namespace tiled
