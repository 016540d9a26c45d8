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

using lower_half = tma::swizzled_tile<float, 32, 8>;

__global__ void faulty_reload(const __grid_constant__ tma::tensor_map<tma::tiled, lower_half> m) {
  __shared__ operand a;
  __shared__ operand b;
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
  cs::wgmma::warpgroup group;
  cs::wgmma::accumulator<64, 64> sum(group);
  barrier.load(b.sub<32, 8>(1), tma::tile_at(m, {0, 0}));
  barrier.wait();
  sum.start(a, cs::wgmma::transposed(b));
  barrier.load(b.sub<32, 8>(1), tma::tile_at(m, {1, 0}));
  group.wait();
}

TEST_CASE("reload: a tile was overwritten while a multiply read it") {
  fixture f;
  cs::fill(f.stream, f.matrix, 1.0f);
  check_traps(f.stream, {cs::blocks{1}, cs::threads{128}}, faulty_reload,
              tma::tensor_map<tma::tiled, lower_half>(f.matrix));
}

// Both warps write each tile, but the first stores it alone.
__global__ void faulty_writers(const __grid_constant__ map m) {
  __shared__ tile staging;
  for (int round = 0; round < 1000; ++round) {
    staging(threadIdx.x / 8, threadIdx.x % 8) = static_cast<float>(round);
    if (tma::warp_index() == 0)
      tma::store(staging, tma::tile_at(m, {0, 0}), tma::team::warps(0, 1));
  }
}

TEST_CASE("writers: a thread outside the team wrote a tile while it was stored") {
  fixture f;
  check_traps(f.stream, two_warps, faulty_writers, map(f.matrix));
}

__global__ void faulty_lone_store(const __grid_constant__ map m) {
  __shared__ tile staging;
  if (threadIdx.x == 0) tma::store(staging, tma::tile_at(m, {0, 0}), tma::team::warps(0, 1));
  __syncthreads();
}

TEST_CASE("lone_store: every thread of the team must make it, not one") {
  fixture f;
  check_traps(f.stream, two_warps, faulty_lone_store, map(f.matrix));
}

__global__ void faulty_kept_view(const __grid_constant__ map m, cs::device_span<float> out,
                                 int passes) {
  __shared__ tma::stages<1, tile> stages;
  const tma::pipeline pipeline(stages, 1);
  if (tma::warp_index() == 1) {
    return pipeline.produce([&](auto& producer) {
      for (int i = 0; i <= passes; ++i) producer.load(tma::tile_at(m, {0, 0}));
    });
  }
  auto consumer = pipeline.make_consumer();
  auto first = consumer.wait();
  const auto kept = first.tile();
  first.release();
  for (int i = 1; i < passes; ++i) consumer.wait().release();
  const auto last = consumer.wait();
  out[0] = kept(0, 0);
}

TEST_CASE("kept_view: a view of a tile was used after its stage was released") {
  fixture f;
  check_traps(f.stream, two_warps, faulty_kept_view, map(f.matrix), f.matrix.view().flat(), 1);
}

TEST_CASE("kept_two_passes: a view of a tile was used after its stage was released") {
  fixture f;
  check_traps(f.stream, two_warps, faulty_kept_view, map(f.matrix), f.matrix.view().flat(), 2);
}

TEST_CASE("kept_many_passes: a view of a tile was used after its stage was released") {
  fixture f;
  check_traps(f.stream, two_warps, faulty_kept_view, map(f.matrix), f.matrix.view().flat(), 64);
}

__global__ void faulty_kept_result(const __grid_constant__ map m) {
  __shared__ tile other;
  __shared__ tma::store_stages<2, tile> stages;
  tma::store_pipeline results(stages, tma::team());
  auto kept = other.view();
  results.store(tma::tile_at(m, {0, 0}), [&](auto view) { kept = view; });
  kept(0, 0) = 1;
}

TEST_CASE("kept_result: a view of a tile was used after its stage was released") {
  fixture f;
  check_traps(f.stream, two_warps, faulty_kept_result, map(f.matrix));
}

__global__ void faulty_collision() {
  const cs::wgmma::warpgroup group;
  if (group.index() == 0) {
    __nanosleep(100'000);
    group.team().sync();
  }
  tma::team::warps(0, 8).sync();
}

TEST_CASE("collision: two different teams wait on one named barrier") {
  check_traps(cs::stream(), {cs::blocks{1}, cs::threads{256}}, faulty_collision);
}

__global__ void faulty_turn() {
  __shared__ cs::wgmma::turn_state<2> state;
  cs::wgmma::turns turns(state);
  const cs::wgmma::warpgroup group;
  if (group.index() == 1) turns.wait(group).pass();
}

TEST_CASE("turn: waits for a turn that is never passed to it .warpgroup 1") {
  check_traps(cs::stream(), {cs::blocks{1}, cs::threads{256}}, faulty_turn);
}

__global__ void faulty_groups(cs::device_span<const int> ends) {
  for (const cs::wgmma::group_work work : cs::wgmma::group_scheduler<64>(ends, 1, 100)) (void)work;
}

TEST_CASE("groups: ends must not decrease, or pass the last row .group 1, end 3") {
  const cs::stream stream;
  const auto ends = cs::to_device(stream, std::vector{5, 3});
  check_traps(stream, one_thread, faulty_groups, ends);
}
