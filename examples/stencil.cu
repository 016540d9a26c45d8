// A five-point stencil. Each block loads its tile with a halo, and TMA fills what lies outside the
// grid with zeros, so the kernel has no edge cases.
#include <cudasafe/tma.hpp>
#include <random>
#include <vector>

#include "requirements.hpp"

namespace cs = cudasafe;
namespace tma = cudasafe::tma;

constexpr int height = 32;
constexpr int width = 64;
// A load must start at a multiple of 16 bytes, so the halo is four floats wide on the left and
// right.
constexpr int margin = 4;

using in_map =
    tma::tensor_map<tma::tiled, tma::tile<float, cs::extents<height + 2, width + 2 * margin>>>;
using out_map = tma::store_map<tma::tile<float, cs::extents<height, width>>>;

__global__ void laplace(const __grid_constant__ in_map in, const __grid_constant__ out_map out) {
  __shared__ in_map::tile_type halo;
  __shared__ out_map::tile_type result;
  __shared__ tma::barrier_state state;
  const cs::index64 i = cs::block_index(cs::axis::y);
  const cs::index64 j = cs::block_index(cs::axis::x);

  tma::barrier barrier(state);
  barrier.load(halo, tma::tile_from(in, {i * height - 1, j * width - margin}));
  barrier.wait();
  const unsigned x = threadIdx.x + margin;
  for (const cs::index64 y : cs::block_stride(height, cs::axis::y)) {
    result(y, threadIdx.x) =
        halo(y, x) + halo(y + 2, x) + halo(y + 1, x - 1) + halo(y + 1, x + 1) - 4 * halo(y + 1, x);
  }
  tma::store(result, tma::tile_at(out, {i, j}));
}

int main() {
  require_gpu(hopper);
  constexpr cs::index64 rows = 301;
  constexpr cs::index64 columns = 503;
  std::mt19937 random(1);
  std::vector<float> values(rows * columns);
  for (float& value : values) value = static_cast<float>(random() % 100);

  // Pitched arrays have the row alignment that TMA needs, whatever their width.
  const cs::stream stream;
  cs::device_mdarray<float, cs::dims<2>, cs::pitched> in(stream, {rows, columns});
  cs::device_mdarray<float, cs::dims<2>, cs::pitched> out(stream, {rows, columns}, 0.5f);
  cs::copy(stream, values, in);
  const out_map target(out);
  const auto [down, across] = target.tile_counts();
  cs::launch(stream, {cs::blocks{across, down}, cs::threads{width, 4}}, laplace, in_map(in),
             target);

  const auto at = [&](cs::index64 y, cs::index64 x) {
    return y < 0 || y >= rows || x < 0 || x >= columns ? 0 : values[y * columns + x];
  };
  std::vector<float> expected;
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; ++x)
      expected.push_back(at(y - 1, x) + at(y + 1, x) + at(y, x - 1) + at(y, x + 1) - 4 * at(y, x));
  }
  return verdict(cs::to_host(stream, out) == expected, "every point agrees with the host");
}
