// Tests the main loop's ordering of ordinary accesses with multiplies and loads.
#include "wgmma/products.hpp"

namespace {

using square = tma::swizzled_tile<bf16, 64, 64>;
using square_map = tma::tensor_map<tma::tiled, square>;

// Says when threads write A: before each main loop, or inside its `pick`, either to a separate tile
// or to the stage.
enum class written : std::uint8_t { before, by_other_warpgroup, in_pick, in_stage };

__host__ __device__ constexpr float factor_in(int step) { return static_cast<float>(step % 7); }

// Each step multiplies `factor_in(step)` times A by B. `pick` also sums some of the stage's B.
template <written When>
__global__ void __launch_bounds__(288)
    rewrite_operand(numbers a, const __grid_constant__ square_map b, int steps, results c,
                    cs::device_span<float> read) {
  __shared__ tma::stages<2, square, square> stages;
  __shared__ square own;
  const tma::pipeline pipeline(stages, 4);
  if (tma::warp_index() == 8) {
    return pipeline.produce([&](auto& producer) {
      for (int step = 0; step < steps; ++step)
        producer.load(tma::tile_at(b, {0, 0}), tma::tile_at(b, {0, 0}));
    });
  }
  constexpr bool helped = When == written::by_other_warpgroup;
  if (!helped && tma::warp_index() >= 4) return;
  const tma::team team = tma::team::warps(0, helped ? 8 : 4);
  // Threads write down the columns, so that bank conflicts keep the stores in flight for longer.
  const unsigned row = 63 - threadIdx.x % 64;
  const unsigned first = threadIdx.x / 64 % 2 * 32;
  float values[32];
  for (int i = 0; i < 32; ++i) values[i] = a(row, first + i);
  const auto write = [&](tma::tile_view<square> tile, int step) {
    team.sync();
    if (!helped || tma::warp_index() >= 4) {
#pragma unroll
      for (int i = 31; i >= 0; --i) tile(row, first + i) = values[i] * factor_in(step);
    }
    team.sync();
  };
  if (tma::warp_index() >= 4) {
    for (int step = 0; step < steps; ++step) write(own.view(), step);
    return;
  }

  wgmma::warpgroup group;
  wgmma::accumulator<64, 64> sum(group);
  auto consumer = pipeline.make_consumer();
  constexpr bool in_pick = When == written::in_pick || When == written::in_stage;
  float seen = 0;
  for (int step = 0; step < steps;) {
    if (!in_pick) write(own.view(), step);
    wgmma::main_loop(sum, consumer, in_pick ? steps : 1, [&](auto staged, auto right) {
      const tma::tile_view<square> left = When == written::in_stage ? staged : own.view();
      if (When == written::in_pick) group.wait();
      if (in_pick) {
        seen += static_cast<float>(right(row, first));
        write(left, step);
      }
      ++step;
      return wgmma::product{left, right};
    });
  }
  get(sum, c);
  read[index64{threadIdx.x}] = seen;
}

void check_rewritten(written when, decltype(rewrite_operand<written::before>)* kernel) {
  CAPTURE(when);
  constexpr int steps = 200;
  const cs::stream stream;
  const matrix a(stream, 64, 64, 1);
  const matrix b(stream, 64, 64, 2);
  const auto rounded = cs::to_device(stream, std::vector<bf16>(b.host.begin(), b.host.end()));
  cs::device_mdarray<float, cs::dims<2>> c(stream, {64, 64}, NAN);
  cs::device_buffer<float> read(stream, 128, NAN);
  cs::launch(stream, {cs::blocks{1}, cs::threads{288}}, kernel, a.device,
             square_map(cs::as_mdspan(rounded, {64, 64})), steps, c, read);
  float times = 0;
  for (int step = 0; step < steps; ++step) times += factor_in(step);
  CHECK(cs::to_host(stream, c) == product_of(a, b, times));
  if (when < written::in_pick) return;
  std::vector<float> expected(128);
  for (int i = 0; i < 128; ++i) expected[i] = steps * b.host[(63 - i % 64) * 64 + i / 64 * 32];
  CHECK(cs::to_host(stream, read) == expected);
}

}  // namespace

// A missing fence shows only in an unchecked build, because device checks slow the kernel too much.
TEST_CASE("the main loop sees operands that threads wrote") {
  using enum written;
  check_rewritten(before, rewrite_operand<before>);
  check_rewritten(by_other_warpgroup, rewrite_operand<by_other_warpgroup>);
  check_rewritten(in_pick, rewrite_operand<in_pick>);
  check_rewritten(in_stage, rewrite_operand<in_stage>);
}
