// Tests what a producer can feed: plain values, several pipelines, and a cluster.
#include "tma/reference.hpp"

namespace {

using line = tma::tile<int, cs::extents<4>>;
using line_map = tma::tensor_map<tma::tiled, line, 1>;
constexpr int rounds = 50;

struct label {
  int number;
  double negative;
};

__global__ void pass_labels(const __grid_constant__ line_map map, cs::device_span<const int> lines,
                            cs::device_span<int> right) {
  __shared__ tma::stages<2, line, tma::plain<label>> stages;
  const tma::pipeline pipeline(stages, 2);
  if (tma::warp_index() == 2) {
    return pipeline.produce([&](auto& producer) {
      for (int i = 0; i < rounds; ++i) producer.load(tma::tile_at(map, {i}), label{i, -1.0 * i});
    });
  }
  auto consumer = pipeline.make_consumer();
  int count = 0;
  for (int i = 0; i < rounds; ++i) {
    const auto [tile, seen] = consumer.wait();
    if (i % 7 == tma::warp_index()) __nanosleep(2000);
    if (seen.number == i && seen.negative == -i && tile(3) == lines[index64{i} * 4 + 3]) ++count;
  }
  right[cs::thread_index()] = count;
}

__global__ void feed_two(const __grid_constant__ line_map map, cs::device_span<const int> lines,
                         bool nested, cs::device_span<int> right) {
  __shared__ tma::stages<2, line> key_stages;
  __shared__ tma::stages<3, tma::plain<int>> value_stages;
  const tma::pipeline keys(key_stages, 2);
  const tma::pipeline values(value_stages, 2);
  const auto feed = [&](auto& to_keys, auto& to_values) {
    for (int i = 0; i < rounds; ++i) {
      to_keys.load(tma::tile_at(map, {i}));
      to_values.load(lines[index64{i} * 4]);
    }
  };
  if (tma::warp_index() == 2) {
    if (!nested) return tma::produce(feed, keys, values);
    return keys.produce(
        [&](auto& first) { values.produce([&](auto& second) { feed(first, second); }); });
  }
  auto from_keys = keys.make_consumer();
  auto from_values = values.make_consumer();
  int count = 0;
  for (int i = 0; i < rounds; ++i) {
    const auto [key] = from_keys.wait();
    const auto [value] = from_values.wait();
    if (key(0) == value && value == lines[index64{i} * 4]) ++count;
  }
  right[cs::thread_index()] = count;
}

using pair_map =
    tma::tensor_map<tma::tiled, tma::tile<int, cs::extents<8, 8>>, 2, tma::multicast<2>>;
struct holds_map {
  pair_map map;
};

template <class Parameter>
__global__ void take(const __grid_constant__ Parameter /*maps*/) {}

}  // namespace

TEST_CASE("a stage carries plain values, and one thread feeds several pipelines") {
  const cs::stream stream;
  const auto lines = cs::to_device(stream, random_vector<int>(4 * rounds, 1));
  const auto check = [&](auto kernel, auto... options) {
    cs::device_buffer<int> right(stream, 64, -1);
    cs::launch(stream, {cs::blocks{1}, cs::threads{96}}, kernel,
               line_map(cs::as_mdspan(lines, {4 * rounds})), lines, options..., right);
    CHECK(all_equal(cs::to_host(stream, right), rounds));
  };
  check(pass_labels);
  check(feed_two, false);
  check(feed_two, true);
}

TEST_CASE("a launch refuses a multicast map without its cluster") {
  const cs::stream stream;
  const cs::device_mdarray<int, cs::dims<2>> tensor(stream, {8, 8});
  const pair_map map(tensor);
  const tma::map_array<pair_map> maps(stream, std::span(&map, 1));
  const auto check = [&](auto kernel, const auto& argument) {
    const cs::config plain{cs::blocks{4, 2}, cs::threads{32}};
    for (const cs::config& shape :
         {plain, plain.with(cs::cluster{1, 2}), plain.with(cs::cluster{4})})
      CHECK_REFUSED("a multicast map needs a cluster", cs::launch(stream, shape, kernel, argument));
    cs::launch(stream, plain.with(cs::cluster{2}), kernel, argument);
  };
  check(take<pair_map>, map);
  check(take<holds_map>, holds_map{map});
  check(take<tma::map_span<pair_map>>, maps);
  stream.synchronize();
}
