// Tests split-K and stream-K, with the smallest kernel that uses them.
#include <cudasafe/wgmma.hpp>

#include "matmul/reference.hpp"
#include "wgmma/products.hpp"

namespace {

using split_tile = tma::swizzled_tile<bf16, 64, 64>;
using split_map = tma::tensor_map<tma::tiled, split_tile>;

struct write_to {
  __device__ void operator()(index64 row, index64 column, float sum, results c) const {
    c(row, column) = sum;
  }
};

__global__ void multiply_split(const __grid_constant__ split_map a,
                               const __grid_constant__ split_map b,
                               const __grid_constant__ wgmma::split_scheduler<64, 64> scheduler,
                               results c) {
  __shared__ split_tile x;
  __shared__ split_tile y;
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
  wgmma::warpgroup group;
  for (const wgmma::tile_work work : scheduler) {
    wgmma::accumulator<64, 64> sum(group);
    for (int k = work.first_step; k < work.first_step + work.steps; ++k) {
      barrier.load(x, tma::tile_at(a, {work.row, k}));
      barrier.load(y, tma::tile_at(b, {work.column, k}));
      barrier.wait();
      sum.multiply(x, wgmma::transposed(y));
    }
    if (work.is_partial()) {
      scheduler.save(work, sum, group.index());
      continue;
    }
    sum.for_each([&](int i, int j, float value) {
      const cs::coords at{work.row * 64 + i, work.column * 64 + j};
      if (at[0] < c.extent(0) && at[1] < c.extent(1)) c(at) = value;
    });
  }
}

void check_split(index64 m, index64 n, index64 k, wgmma::k_split split) {
  INFO(m.value(), " rows, parts ", split.parts.value(), ", wave ", split.wave.value());
  const cs::stream stream;
  const std::vector<bf16> left = matmul::random_values(m * k, 1);
  const std::vector<bf16> right = matmul::random_values(n * k, 2);
  const auto a = cs::to_device(stream, left);
  const auto b = cs::to_device(stream, right);
  const split_map a_map(cs::as_mdspan(a, {m, k}));
  const split_map b_map(cs::as_mdspan(b, {n, k}));
  const index64 steps = a_map.tile_counts()[1];
  const auto run = [&] {
    cs::device_mdarray<float, cs::dims<2>> c(stream, {m, n}, NAN);
    wgmma::split_plan<64, 64> plan(stream, c.shape(), steps, split);
    cs::launch(stream, plan.grid(cs::threads{128}), multiply_split, a_map, b_map, plan, c);
    plan.reduce(stream, write_to{}, c);
    return cs::to_host(stream, c);
  };
  const std::vector<float> sums = run();
  index64 wrong = 0;
  for (index64 i = 0; i < m * n; ++i) {
    if (!(std::abs(sums[i] - matmul::dot(left, i / n * k, right, i % n * k, k)) < 1e-3)) ++wrong;
  }
  CHECK(wrong == 0);
  for (int again = 0; again < 2; ++again) CHECK(run() == sums);
}

}  // namespace

TEST_CASE("every split of K gives the product, with the same bits on each run") {
  for (const wgmma::k_split split :
       {wgmma::k_split{}, wgmma::split_k(2), wgmma::split_k(1000), wgmma::split_k(3, 4),
        wgmma::stream_k(1), wgmma::stream_k(5), wgmma::stream_k(132)}) {
    check_split(130, 67, 1000, split);
    check_split(1, 1, 8, split);
  }
  // From 13 parts on, several lanes share each sum.
  for (const int parts : {12, 13, 25, 49, 97, 130})
    check_split(33, 70, 8320, wgmma::split_k(parts));
}

TEST_CASE("a split plan refuses what it cannot divide") {
  const cs::stream stream;
  using plan = wgmma::split_plan<64, 64>;
  CHECK_REFUSED("at least one part", plan(stream, {64, 64}, 8, wgmma::split_k(-1)));
  CHECK_REFUSED("a wave at least one cluster",
                plan(stream, {64, 64}, 8, wgmma::stream_k(1), {2, 1}));
  CHECK_REFUSED("0 to 2^31 - 1 steps", plan(stream, {64, 64}, -1));
  CHECK_REFUSED("too many steps", plan(stream, {640, 64}, 1 << 30, wgmma::split_k(2)));
}
