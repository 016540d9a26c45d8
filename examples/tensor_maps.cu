// Loads one (8, 16, 16) tensor through a tiled map and through an im2col map.
#include <cstdint>
#include <cudasafe/tma.hpp>
#include <random>
#include <vector>

#include "requirements.hpp"

namespace cs = cudasafe;
namespace tma = cudasafe::tma;
using word = std::uint64_t;

using box = tma::tile<word, cs::extents<2, 4, 4>>;
using tiled_map = tma::tensor_map<tma::tiled, box>;

// As a convolution's input, the tensor is 8 images of 16 pixels with 16 channels.
using column = tma::tile<word, cs::extents<32, 16>>;
using im2col_map = tma::tensor_map<tma::im2col, column, 3>;

__global__ void load_boxes(const __grid_constant__ tiled_map map,
                           cs::device_mdspan<word, cs::dims<3>> out) {
  __shared__ box tile;
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
  barrier.load(tile, tma::tile_at(map, {blockIdx.z, blockIdx.y, blockIdx.x}));
  barrier.wait();
  const auto [x, y, z] = static_cast<uint3>(threadIdx);
  out(blockIdx.z * 2 + z, blockIdx.y * 4 + y, blockIdx.x * 4 + x) = tile(z, y, x);
}

// out(tap, pixel, channel) is the input under that tap, for that output pixel.
__global__ void load_columns(const __grid_constant__ im2col_map map,
                             cs::device_mdspan<word, cs::dims<3>> out) {
  __shared__ column tile;
  __shared__ tma::barrier_state state;
  const cs::index64 first_pixel = cs::block_index() * column::extent(0);
  tma::barrier barrier(state);
  barrier.load(tile, tma::pixels_from(map, first_pixel, {blockIdx.y}, 0));
  barrier.wait();
  out(blockIdx.y, first_pixel + threadIdx.y, threadIdx.x) = tile(threadIdx.y, threadIdx.x);
}

int main() {
  require_gpu(hopper);
  std::mt19937_64 random(1);
  std::vector<word> values(std::size_t{8} * 16 * 16);
  for (word& value : values) value = random();

  const cs::stream stream;
  cs::device_mdarray<word, cs::dims<3>> tensor(stream, {8, 16, 16});
  cs::copy(stream, values, tensor.view().flat());

  cs::device_mdarray<word, cs::dims<3>> boxes(stream, tensor.shape(), 1);
  cs::launch(stream, {cs::blocks{4, 4, 4}, cs::threads{4, 4, 2}}, load_boxes, tiled_map(tensor),
             boxes);

  const im2col_map windows(tensor, {.filter = {3}, .padding = {1}});
  cs::device_mdarray<word, cs::dims<3>> columns(stream, {3, windows.output_pixels(), 16}, 1);
  cs::launch(stream, {cs::blocks{4, 3}, cs::threads{16, 32}}, load_columns, windows, columns);

  std::vector<word> expected;
  for (int tap = 0; tap < 3; ++tap) {
    for (int i = 0; i < 8 * 16 * 16; ++i) {
      const int pixel = i / 16 % 16 + tap - 1;
      expected.push_back(pixel < 0 || pixel > 15 ? 0 : values[i + (tap - 1) * 16]);
    }
  }
  const bool right =
      cs::to_host(stream, boxes) == values && cs::to_host(stream, columns) == expected;
  return verdict(right, "every element arrived, through both maps");
}
