// Unfolds NHWC images into the im2col matrix of a convolution, through a pipeline. The producer
// warp loads the pixels for one filter tap at a time, while the consumer warp stores those that
// have arrived.
#include <cudasafe/tma.hpp>
#include <numeric>
#include <vector>

#include "requirements.hpp"

namespace cs = cudasafe;
namespace tma = cudasafe::tma;

constexpr int channels = 32;
constexpr int filter = 3;

using tile = tma::tile<float, cs::extents<64, channels>>;
using in_map = tma::tensor_map<tma::im2col, tile, 4>;
using out_map = tma::store_map<tile, 3, tma::axes<0, 2>>;  // (pixel, tap, channel)

__global__ void unfold(const __grid_constant__ in_map in, const __grid_constant__ out_map out) {
  __shared__ tma::stages<3, tile> stages;
  const tma::pipeline pipeline(stages, /*consumer_warps=*/1);
  if (tma::warp_index() == 0) {
    pipeline.produce([&](auto& producer) {
      for (int tap = 0; tap < filter * filter; ++tap) {
        producer.load(tma::pixels_from(in, cs::block_index() * tile::extent(0),
                                       {tap / filter, tap % filter}, 0));
      }
    });
  } else {
    auto consumer = pipeline.make_consumer();
    for (int tap = 0; tap < filter * filter; ++tap) {
      const auto stage = consumer.wait();
      tma::store(stage.tile(), tma::tile_at(out, {blockIdx.x, tap, 0}), tma::team::warps(1, 1));
    }
  }
}

int main() {
  require_gpu(hopper);
  constexpr cs::index64 images = 3;
  constexpr cs::index64 height = 15;
  constexpr cs::index64 width = 22;
  std::vector<float> values(images * height * width * channels);
  std::iota(values.begin(), values.end(), 1.0f);

  const cs::stream stream;
  const auto input = cs::to_device(stream, values);
  const in_map in(cs::as_mdspan(input, {images, height, width, channels}),
                  {.filter = {filter, filter}, .padding = {1, 1}, .stride = {2, 2}});
  cs::device_mdarray<float, cs::dims<3>> matrix(
      stream, {in.output_pixels(), filter * filter, channels}, -1.0f);
  const out_map out(matrix);
  cs::launch(stream, {cs::blocks{out.tile_counts()[0]}, cs::threads{64}}, unfold, in, out);

  const cs::index_space<6> order(
      {images, in.output_shape()[1], in.output_shape()[2], filter, filter, channels});
  std::vector<float> expected;
  for (cs::index64 i = 0; i < order.size(); ++i) {
    const auto [n, p, q, r, s, c] = order[i];
    const cs::index64 y = 2 * p - 1 + r;
    const cs::index64 x = 2 * q - 1 + s;
    expected.push_back(y < 0 || y >= height || x < 0 || x >= width
                           ? 0
                           : values[((n * height + y) * width + x) * channels + c]);
  }
  return verdict(cs::to_host(stream, matrix) == expected,
                 "every tap of every pixel agrees with the host");
}
