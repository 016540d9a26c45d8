// Tests im2col loads against a host reference, on random convolutions.
#include "reference.hpp"

namespace {

template <class Map>
__global__ void load_pixels(const __grid_constant__ Map map, index64 first,
                            cs::coords<Map::rank() - 2> tap, index64 channel_tile,
                            cs::shared_ref<typename Map::tile_type> tile,
                            cs::device_span<typename Map::value_type> out) {
  const auto source = tma::pixels_from(map, first, tap, channel_tile);
  if (threadIdx.x == 0) tma::prefetch(source);
  load_and_dump(*tile, source, out);
}

template <class Tile, std::size_t Rank>
void check_random_convolutions() {
  using map_type = tma::tensor_map<tma::im2col, Tile, Rank>;
  using value = Tile::value_type;
  constexpr std::size_t spatial = Rank - 2;
  const cs::stream stream;
  for (unsigned seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    tma::window<spatial> window;
    cs::coords<Rank> shape;
    cs::coords<spatial + 1> output;
    cs::coords<spatial> tap;
    output[0] = shape[0] = seed == 0 ? 0 : 1 + random() % 3;
    shape[Rank - 1] = 1 + random() % (2 * Tile::extent(1));
    index64 pixels = output[0];
    for (std::size_t i = 0; i < spatial; ++i) {
      window.filter[i] = 1 + random() % 4;
      window.dilation[i] = 1 + random() % 3;
      window.stride[i] = 1 + random() % 3;
      window.padding[i] = random() % 4;
      window.extra_padding[i] = random() % 2;
      tap[i] = random() % window.filter[i];
      const index64 reach = (window.filter[i] - 1) * window.dilation[i];
      shape[i + 1] = reach + 1 + random() % 9;
      output[i + 1] = (shape[i + 1] + 2 * window.padding[i] + window.extra_padding[i] - reach - 1) /
                          window.stride[i] +
                      1;
      pixels *= output[i + 1];
    }
    padded_tensor<value, Rank> tensor(stream, shape);
    const map_type map(tensor.view(), window);
    REQUIRE((map.output_shape() == output));

    const index64 first = random() % (pixels + 1);
    const index64 channel_tile = random() % cs::ceil_div(shape[Rank - 1], Tile::extent(1));
    std::vector<value> expected = random_vector<value>(size_of<Tile>());
    auto out = cs::to_device(stream, expected);
    cs::launch(stream, one_block, load_pixels<map_type>, map, first, tap, channel_tile,
               cs::shared<Tile>(), out);
    for (int n = 0; n < size_of<Tile>(); ++n) {
      cs::coords<Rank> position;
      position[Rank - 1] = channel_tile * Tile::extent(1) + n % Tile::extent(1);
      position[0] = first + n / Tile::extent(1);
      for (std::size_t i = spatial; i-- > 0; position[0] /= output[i + 1]) {
        position[i + 1] = position[0] % output[i + 1] * window.stride[i] - window.padding[i] +
                          tap[i] * window.dilation[i];
      }
      expected[n] = tensor.loaded(position);
    }
    REQUIRE(same_bytes(cs::to_host(stream, out), expected));
  }
}

}  // namespace

TEST_CASE("im2col in one spatial dimension") {
  check_random_convolutions<tma::tile<std::uint64_t, cs::extents<20, 6>>, 3>();
}

TEST_CASE("im2col in two, with panels") {
  check_random_convolutions<tma::swizzled_tile<__nv_bfloat16, 64, 128>, 4>();
}

TEST_CASE("im2col in three, with more than 256 pixels") {
  check_random_convolutions<tma::swizzled_tile<float, 320, 8>, 5>();
}
