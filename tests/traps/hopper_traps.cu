// Tests the device checks of the TMA and wgmma modules. Each case must trap with the report that
// its name matches.
#define CUDASAFE_WAIT_SECONDS 1
#include <cudasafe/wgmma.hpp>

#include "trap.hpp"

namespace tma = cs::tma;
using tile = tma::tile<float, cs::extents<8, 8>>;
using map = tma::store_map<tile>;
using window_map = tma::tensor_map<tma::im2col, tile, 3>;

__global__ void faulty_inner(const __grid_constant__ map m) {
  tma::prefetch(tma::tile_from(m, {0, 3}));
}
__global__ void faulty_tap(const __grid_constant__ window_map m) {
  tma::prefetch(tma::pixels_from(m, 0, {3}, 0));
}
__global__ void faulty_pixel(const __grid_constant__ window_map m) {
  tma::prefetch(tma::pixels_from(m, -1, {0}, 0));
}
__global__ void faulty_bulk(cs::device_span<float> values) {
  tma::prefetch(tma::bulk(values.subspan(1, 4)));
}

__global__ void faulty_store(const __grid_constant__ map m) {
  __shared__ tile staging;
  tma::store(staging, tma::tile_at(m, {-1, 0}));
}

__global__ void faulty_pipeline(const __grid_constant__ map m, int loads, int takes) {
  __shared__ tma::stages<2, tile> stages;
  const tma::pipeline pipeline(stages, 1);
  if (tma::warp_index() == 0) {
    auto producer = pipeline.make_producer();
    for (int i = 0; i < loads; ++i) producer.load(tma::tile_at(m, {0, 0}));
  } else {
    auto consumer = pipeline.make_consumer();
    for (int i = 0; i < takes; ++i) consumer.wait().release();
  }
}

__global__ void faulty_team(const __grid_constant__ map m) {
  __shared__ tile staging;
  if (tma::warp_index() != 0) tma::store(staging, tma::tile_at(m, {0, 0}));
}

__global__ void faulty_absence() {
  const tma::team both = tma::team::warps(0, 2);
  both.sync();
  if (tma::warp_index() == 0) both.sync();
}

__global__ void faulty_consumer() {
  __shared__ tma::stages<2, tile> stages;
  const tma::pipeline pipeline(stages, 2);
  for (int i = 0; i < 2; ++i) (void)pipeline.make_consumer();
}

struct fixture {
  cs::stream stream;
  cs::device_mdarray<float, cs::dims<2>> matrix{stream, {8, 8}};
  window_map windows{cs::reshape(matrix.view(), {1, 8, 8}), {.filter = {3}}};
};

inline constexpr cs::config two_warps{cs::blocks{1}, cs::threads{64}};

TEST_CASE("inner: multiple of 16 bytes .coordinate 3, multiple 4.") {
  fixture f;
  check_traps(f.stream, one_thread, faulty_inner, map(f.matrix));
}

TEST_CASE("negative_store: must not be negative .axis 0, coordinate -8.") {
  fixture f;
  check_traps(f.stream, one_thread, faulty_store, map(f.matrix));
}

TEST_CASE("tap: the tap is outside the filter .tap 3, filter 3.") {
  const fixture f;
  check_traps(f.stream, one_thread, faulty_tap, f.windows);
}

TEST_CASE("pixel: negative .pixel -1") {
  const fixture f;
  check_traps(f.stream, one_thread, faulty_pixel, f.windows);
}

TEST_CASE("bulk: multiples of 16 bytes .bytes past alignment 4") {
  fixture f;
  check_traps(f.stream, one_thread, faulty_bulk, f.matrix.view().flat());
}

TEST_CASE("team: part of the block has left.*threads 32, block 64") {
  fixture f;
  check_traps(f.stream, two_warps, faulty_team, map(f.matrix));
}

TEST_CASE("second_consumer: takes its end once") {
  check_traps(cs::stream(), two_warps, faulty_consumer);
}

TEST_CASE("starved: a consumer waits for a stage that the producer never fills .stage 1") {
  fixture f;
  check_traps(f.stream, two_warps, faulty_pipeline, map(f.matrix), 3, 4);
}

TEST_CASE("blocked: the producer waits for a stage that its consumers never release .stage 1") {
  fixture f;
  check_traps(f.stream, two_warps, faulty_pipeline, map(f.matrix), 4, 1);
}

using operand = tma::swizzled_tile<float, 64, 8>;

__global__ void faulty_flight(const __grid_constant__ tma::tensor_map<tma::tiled, operand> m,
                              bool reads, cs::device_span<float> out) {
  __shared__ tma::stages<1, operand> stages;
  const tma::pipeline pipeline(stages, 4);
  if (tma::warp_index() == 4) return pipeline.make_producer().load(tma::tile_at(m, {0, 0}));
  auto consumer = pipeline.make_consumer();
  cs::wgmma::warpgroup group;
  cs::wgmma::accumulator<64, 64> sum(group);
  auto stage = consumer.wait();
  sum.start(stage.tile(), cs::wgmma::transposed(stage.tile()));
  if (!reads) stage.release();
  sum.for_each([&](int /*row*/, int /*column*/, float value) { out[0] = value; });
  group.wait();
}

void check_flight(bool reads) {
  fixture f;
  check_traps(f.stream, {cs::blocks{1}, cs::threads{160}}, faulty_flight,
              tma::tensor_map<tma::tiled, operand>(f.matrix), reads, f.matrix.view().flat());
}

TEST_CASE("early_read: while a multiply into it is in flight") { check_flight(true); }

TEST_CASE("early_release: released while a multiply still reads it .stage 0") {
  check_flight(false);
}

TEST_CASE("team_timeout: part of a team never reached its barrier") {
  check_traps(cs::stream(), two_warps, faulty_absence);
}
