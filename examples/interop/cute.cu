// Shows CuTe tensors whose offsets cannot wrap. It writes and verifies 2,500,067,328 elements with
// int coordinates. Every extent and stride fits an int, but the largest offsets do not.
#include <cudasafe/interop/cute.hpp>
#include <cudasafe/launch.hpp>
#include <cudasafe/layout.hpp>

#include "../requirements.hpp"

namespace cs = cudasafe;

constexpr int tile_side = 32;

__device__ std::uint8_t expected(unsigned row, unsigned column) { return (row * 7 + column) % 251; }

// One block writes one tile. The launch makes the tensor from an array.
__global__ void write_tiles(cs::cute_tensor<std::uint8_t, cs::dims<2>> matrix) {
  using side = cute::Int<tile_side>;
  const cute::Tensor tile =
      cute::local_tile(matrix, cute::Shape<side, side>{}, cute::make_coord(blockIdx.y, blockIdx.x));
  tile(threadIdx.y, threadIdx.x) =
      expected(blockIdx.y * tile_side + threadIdx.y, blockIdx.x * tile_side + threadIdx.x);
}

// A kernel can also take a view, and convert it.
__global__ void count_right(cs::device_mdspan<const std::uint8_t, cs::dims<2>> view,
                            cs::device_ptr<unsigned long long> right) {
  const cute::Tensor matrix = cs::to_cute(view);
  const int column = cs::narrow<int>(cs::thread_index());
  if (column >= view.extent(1)) return;
  unsigned long long mine = 0;
  for (int row = 0; row < view.extent(0); ++row) {
    // The view's own subscript shares no index arithmetic with CuTe.
    if (matrix(row, column) == expected(row, column) && &matrix(row, column) == &view(row, column))
      ++mine;
  }
  atomicAdd(right.get(), mine);
}

int main() {
  require_gpu({.free_mib = 2600});
  const cs::stream stream;
  cs::device_mdarray<std::uint8_t, cs::dims<2>> matrix(stream, {4096, 610'368}, std::uint8_t{255});

  const cs::blocks tiles{matrix.extent(1) / tile_side, matrix.extent(0) / tile_side};
  cs::launch(stream, {tiles, cs::threads{tile_side, tile_side}}, write_tiles, matrix);

  cs::device_object<unsigned long long> right(stream, 0);
  cs::launch(stream, cs::cover(matrix.extent(1)), count_right, matrix, right);
  return verdict(cs::to_host(stream, right) == matrix.size(),
                 "all 2,500,067,328 elements hold their own value");
}
