// Tests pipelines, with random delays in both the producer and the consumers.
#include "reference.hpp"

namespace {

using first_tile = tma::swizzled_tile<unsigned, 16, 32>;
using second_tile = tma::tile<unsigned, cs::extents<32, 8>>;
constexpr int consumer_warps = 3;
constexpr int most_trips = 40;

__device__ void random_delay(unsigned salt) {
  const unsigned hash =
      (salt + 977 * tma::warp_index() + 131 * (blockIdx.x + 7 * blockIdx.y)) * 2654435761U;
  if (hash >> 30 == 0) __nanosleep(hash >> 16 & 4095);
}

// Each warp's checksum depends on the value, position and iteration of every element. Block (x, y)
// reads tile column y of the first tensor and tile column x of the second, so that a cluster can
// multicast both.
template <std::size_t Stages, class FirstMap, class SecondMap, bool Clustered>
__global__ void checksum(const __grid_constant__ FirstMap first,
                         const __grid_constant__ SecondMap second, int trips,
                         cs::device_span<unsigned> sums) {
  __shared__ tma::stages<Stages, first_tile, second_tile> stages;
  const auto pipeline = [&] {
    if constexpr (Clustered) {
      return tma::pipeline(stages, consumer_warps, tma::whole_cluster);
    } else {
      return tma::pipeline(stages, consumer_warps);
    }
  }();
  if (tma::warp_index() == consumer_warps) {
    pipeline.produce([&](auto& producer) {
      for (int trip = 0; trip < trips; ++trip) {
        random_delay(trip);
        producer.load(tma::tile_at(first, {trip, blockIdx.y}),
                      tma::tile_at(second, {trip, blockIdx.x}));
      }
    });
    return;
  }
  auto consumer = pipeline.make_consumer();
  unsigned sum = 0;
  for (int trip = 0; trip < trips; ++trip) {
    const auto stage = consumer.wait();
    random_delay(trip);
    for (unsigned i = threadIdx.x % 32; i < 512; i += 32) {
      sum += (element_of(stage.template tile<0>(), i) +
              3 * element_of(stage.template tile<1>(), i % 256)) *
             (2 * (i + 512 * trip) + 1);
    }
  }
  atomicAdd(&sums[(cs::block_index(cs::axis::y) * gridDim.x + blockIdx.x) * consumer_warps +
                  tma::warp_index()],
            sum);
}

template <std::size_t Stages, std::size_t ClusterX = 1, std::size_t ClusterY = 1>
void check_pipeline() {
  using first_map = tma::tensor_map<tma::tiled, first_tile, 2, tma::multicast<ClusterX, 0>>;
  using second_map = tma::tensor_map<tma::tiled, second_tile, 2, tma::multicast<ClusterY, 1>>;
  constexpr bool clustered = ClusterX * ClusterY > 1;
  constexpr int side = 4;
  const cs::stream stream;
  padded_tensor<unsigned, 2> first(stream, {16 * most_trips - 3, 32 * side});
  padded_tensor<unsigned, 2> second(stream, {32 * most_trips, 8 * side - 1});
  for (const int trips : {0, 1, static_cast<int>(Stages) - 1, most_trips}) {
    CAPTURE(trips);
    cs::config shape{cs::blocks{side, side}, cs::threads{32 * (consumer_warps + 1)}};
    if (clustered) shape = shape.with(cs::cluster{ClusterX, ClusterY});
    cs::device_buffer<unsigned> sums(stream, side * side * consumer_warps, 0);
    cs::launch(stream, shape, checksum<Stages, first_map, second_map, clustered>,
               first_map(first.view()), second_map(second.view()), trips, sums);

    std::vector<unsigned> expected;
    for (int block = 0; block < side * side; ++block) {
      unsigned sum = 0;
      for (int n = 0; n < 512 * trips; ++n) {
        const int trip = n / 512;
        const int i = n % 512;
        sum += (first.loaded({16 * trip + i / 32, block / side * 32 + i % 32}) +
                3 * second.loaded({32 * trip + i % 256 / 8, block % side * 8 + i % 8})) *
               (2 * n + 1);
      }
      expected.insert(expected.end(), consumer_warps, sum);
    }
    CHECK(cs::to_host(stream, sums) == expected);
  }
}

using window_map = tma::tensor_map<tma::im2col, second_tile, 3, tma::multicast<2>>;

// One warp is both the producer and the consumer.
__global__ void share_pixels(const __grid_constant__ window_map map,
                             cs::device_span<unsigned> out) {
  __shared__ tma::stages<1, second_tile> stages;
  const tma::pipeline pipeline(stages, 1, tma::whole_cluster);
  auto producer = pipeline.make_producer();
  auto consumer = pipeline.make_consumer();
  producer.load(tma::pixels_from(map, 3, {1}, 0));
  const auto stage = consumer.wait();
  for (const index64 i : cs::block_stride(256))
    out[cs::block_index() * 256 + i] = element_of(stage.tile(), i);
}

using shared_map = tma::tensor_map<tma::tiled, second_tile, 2, tma::multicast<2>>;

// Each round loads one more tile than the last, so successive pipelines leave their mbarriers in
// different phases.
__global__ void remake_pipelines(const __grid_constant__ shared_map map, int rounds,
                                 cs::device_span<unsigned> out) {
  __shared__ tma::stages<2, second_tile> stages;
  for (int trips = 0, first = 0; trips < rounds; first += trips++) {
    const tma::pipeline pipeline(stages, 1, tma::whole_cluster);
    if (tma::warp_index() == 1) {
      pipeline.produce([&](auto& producer) {
        for (int i = first; i < first + trips; ++i) producer.load(tma::tile_at(map, {i, 0}));
      });
      continue;
    }
    auto consumer = pipeline.make_consumer();
    for (int i = first; i < first + trips; ++i) {
      const auto stage = consumer.wait();
      random_delay(i);
      out[(index64{i} * 2 + blockIdx.x) * 32 + threadIdx.x] = stage.tile()(threadIdx.x, i % 8);
    }
  }
}

}  // namespace

TEST_CASE("one to six stages") {
  check_pipeline<1>();
  check_pipeline<2>();
  check_pipeline<3>();
  check_pipeline<4>();
  check_pipeline<5>();
  check_pipeline<6>();
}

TEST_CASE("multicast along one axis of a cluster, and along both") {
  check_pipeline<1, 2>();
  check_pipeline<4, 4>();
  check_pipeline<3, 2, 2>();
}

TEST_CASE("an im2col multicast") {
  const cs::stream stream;
  padded_tensor<unsigned, 3> tensor(stream, {5, 9, 8});
  cs::device_buffer<unsigned> out(stream, 512, 1);
  cs::launch(stream, {cs::blocks{2}, cs::threads{32}, cs::cluster{2}}, share_pixels,
             window_map(tensor.view(), {.filter = {3}}), out);
  std::vector<unsigned> expected(512);
  for (int i = 0; i < 512; ++i)
    expected[i] = tensor.loaded({(3 + i % 256 / 8) / 7, (3 + i % 256 / 8) % 7 + 1, i % 8});
  CHECK(cs::to_host(stream, out) == expected);
}

TEST_CASE("pipelines are made again and again on the same stages") {
  constexpr int rounds = 8;
  constexpr int tiles = rounds * (rounds - 1) / 2;
  const cs::stream stream;
  padded_tensor<unsigned, 2> tensor(stream, {32 * tiles, 8});
  cs::device_buffer<unsigned> out(stream, 64 * tiles, 1);
  cs::launch(stream, {cs::blocks{2}, cs::threads{64}, cs::cluster{2}}, remake_pipelines,
             shared_map(tensor.view()), rounds, out);
  std::vector<unsigned> expected(out.size());
  for (int i = 0; i < 64 * tiles; ++i)
    expected[i] = tensor.loaded({i / 64 * 32 + i % 32, i / 64 % 8});
  CHECK(cs::to_host(stream, out) == expected);
}
