// Tests what is done with accumulators between multiplies.
#include <cuda/std/utility>

#include "wgmma/products.hpp"

namespace {

// Two new accumulators are in flight at once, and each is cleared and used again.
template <int Columns>
__global__ void add_two(numbers a, numbers b, results c, int rounds) {
  __shared__ tma::swizzled_tile<bf16, 64, 16> left;
  __shared__ tma::swizzled_tile<bf16, 16, Columns> right;
  put(left.view(), a);
  put(right.view(), b);
  wgmma::warpgroup group;
  for (int round = 0; round < rounds; ++round) {
    wgmma::accumulator<64, Columns> x(group);
    wgmma::accumulator<64, Columns> y(group);
    x.start(left, right);
    y.start(left, right);
    y.start(left, right);
    group.wait();
    x.clear();
    x.multiply(left, right);
    x.for_each([](int, int, float& sum, float addend) { sum += addend; }, y);
    y.clear();
    y.for_each([](int, int, float& sum, float addend) { sum += addend; }, cuda::std::as_const(x));
    y.multiply(left, right);
    get(y, c);
  }
}

__global__ void sum_rows(numbers a, numbers b, cs::device_span<float> out) {
  __shared__ tma::swizzled_tile<bf16, 64, 16> left;
  __shared__ tma::swizzled_tile<bf16, 16, 32> right;
  put(left.view(), a);
  put(right.view(), b);
  wgmma::warpgroup group;
  wgmma::accumulator<64, 32> x(group);
  x.multiply(left, right);
  wgmma::row_partials<64> sums;
  x.for_each([](int, int, float value, float& sum) { sum += value; }, sums);
  const wgmma::row_values<64> totals = sums.reduce([](float a, float b) { return a + b; });
  totals.for_each([&](int row, float total) {
    if (threadIdx.x % 4 == 0) out[index64{row}] = total;
  });
}

using fp8_tile = tma::swizzled_tile<e4m3, 64, 128>;

__global__ void sum_ones(const __grid_constant__ tma::tensor_map<tma::tiled, fp8_tile> ones,
                         int steps, results c) {
  __shared__ tma::stages<2, fp8_tile> stages;
  const tma::pipeline pipeline(stages, 4);
  if (tma::warp_index() == 4) {
    return pipeline.produce([&](auto& producer) {
      for (int step = 0; step < steps; ++step) producer.load(tma::tile_at(ones, {0, 0}));
    });
  }
  wgmma::warpgroup group;
  wgmma::accumulator<64, 64> sum(group);
  auto consumer = pipeline.make_consumer();
  wgmma::promoting_loop(sum, consumer, steps,
                        [](auto tile) { return wgmma::product{tile, wgmma::transposed(tile)}; });
  get(sum, c);
}

}  // namespace

TEST_CASE("accumulators are cleared, and added to each other") {
  check_product(add_two<64>, 64, 64, 16, 4, 3);
  check_product(add_two<176>, 64, 176, 16, 4, 1);
}

TEST_CASE("row partials give each row's sum") {
  const cs::stream stream;
  const matrix a(stream, 64, 16, 1);
  const matrix b(stream, 16, 32, 2);
  cs::device_buffer<float> sums(stream, 64, NAN);
  cs::launch(stream, one_block, sum_rows, a.device, b.device, sums);
  std::vector<float> expected(64);
  const std::vector<float> product = product_of(a, b, 1);
  for (std::size_t i = 0; i < product.size(); ++i) expected[i / 32] += product[i];
  CHECK(cs::to_host(stream, sums) == expected);
}

TEST_CASE("the promoting loop keeps every term of a long fp8 sum") {
  const cs::stream stream;
  const cs::device_mdarray<e4m3, cs::dims<2>> ones(stream, {64, 128}, e4m3(1.0f));
  for (const int steps : {0, 1, 2, 3, 512}) {
    cs::device_mdarray<float, cs::dims<2>> c(stream, {64, 64}, NAN);
    cs::launch(stream, {cs::blocks{1}, cs::threads{160}}, sum_ones,
               tma::tensor_map<tma::tiled, fp8_tile>(ones), steps, c);
    CHECK(all_equal(cs::to_host(stream, c), 128.0f * static_cast<float>(steps)));
  }
}
