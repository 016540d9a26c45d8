// Shows that views compute 64-bit offsets from int coordinates. It writes and verifies a tensor of
// 2,494,316,544 elements. Every extent and stride fits an int, but the largest offsets do not.
#include <cuda_bf16.h>

#include <cudasafe/launch.hpp>
#include <cudasafe/layout.hpp>

#include "requirements.hpp"

namespace cs = cudasafe;
using bf16 = __nv_bfloat16;

constexpr int tile_rows = 32;

// A small integer, exact in bf16, that changes along every axis.
__device__ int expected(int batch, int layer, int head, int row, int column) {
  return (batch * 101 + layer * 37 + head * 17 + row * 7 + column) % 251;
}

// One block writes one tile of rows.
__global__ void write_tiles(cs::device_mdspan<bf16, cs::dims<5>> tensor, int batch) {
  const int layer = cs::narrow<int>(blockIdx.z);
  const int head = cs::narrow<int>(blockIdx.y);
  const int column = cs::narrow<int>(threadIdx.x);
  const int row = cs::narrow<int>(blockIdx.x * tile_rows + threadIdx.y);
  if (row < tensor.extent(3))
    tensor(batch, layer, head, row, column) = expected(batch, layer, head, row, column);
}

// Uses flat offsets and ordinary division, so that it shares no index arithmetic with write_tiles.
__global__ void count_right(cs::device_span<const bf16> flat, cs::coords<5> shape,
                            cs::device_ptr<unsigned long long> right) {
  unsigned long long mine = 0;
  for (const cs::index64 offset : cs::grid_stride(flat.size())) {
    int at[5];
    cs::index64 rest = offset;
    for (int axis = 4; axis >= 0; rest /= shape[axis--])
      at[axis] = cs::narrow<int>(rest % shape[axis]);
    if (flat[offset] == bf16(expected(at[0], at[1], at[2], at[3], at[4]))) ++mine;
  }
  atomicAdd(right.get(), mine);
}

int main() {
  require_gpu({.free_mib = 5000});
  cs::stream stream;
  cs::device_mdarray<bf16, cs::dims<5>> tensor(stream, {4, 31, 12, 52384, 32}, bf16(-1));

  const cs::blocks tiles{cs::ceil_div(tensor.extent(3), tile_rows), tensor.extent(2),
                         tensor.extent(1)};
  for (int batch = 0; batch < tensor.extent(0); ++batch) {
    cs::launch(stream, {tiles, cs::threads{tensor.extent(4), tile_rows}}, write_tiles, tensor,
               batch);
  }

  cs::device_object<unsigned long long> right(stream, 0);
  cs::launch(stream, cs::occupy(), count_right, tensor.view().flat(), tensor.shape(), right);
  return verdict(cs::to_host(stream, right) == 2'494'316'544,
                 "all 2,494,316,544 elements hold their own value");
}
