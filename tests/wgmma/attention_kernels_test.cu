// Tests the example attention kernels against fp64.
#include <numeric>

#include "matmul/attention.hpp"
#include "matmul/attention_backward.hpp"
#include "matmul/attention_decode.hpp"
#include "matmul/attention_reference.hpp"
#include "support/gpu.hpp"

namespace {

using attention::bf16;
using cs::index64;
using matmul::attention_agrees;
using array = cs::device_mdarray<bf16, cs::dims<4>>;

void check_passes(const cs::coords<4>& shape, index64 keys, index64 kv_heads, bool causal) {
  INFO(shape[1].value(), " queries, ", keys.value(), " keys, D ", shape[3].value(), ", causal ",
       causal);
  const cs::stream stream;
  matmul::attention_problem problem(stream, shape, keys, kv_heads);
  problem.solve([&](index64 /*batch*/, index64 position) { return causal ? position + 1 : keys; });
  const array& q = problem.q.on_device;
  const array& k = problem.k.on_device;
  const array& v = problem.v.on_device;
  const attention::mask masking = causal ? attention::mask::causal : attention::mask::none;

  array out(stream, shape, NAN);
  cs::device_mdarray<float, cs::dims<3>> sums(stream, {shape[0], shape[2], shape[1]}, NAN);
  attention::forward(stream, q, k, v, out, masking, sums);
  CHECK(attention_agrees(cs::to_host(stream, out), problem.out));
  CHECK(std::ranges::equal(
      cs::to_host(stream, sums), problem.log_sum_exp,
      [](double found, double exact) { return std::abs(found - exact) < 1e-3; }));

  array again(stream, shape, NAN);
  cs::device_mdarray<float, cs::dims<3>> no_sums(stream, {0, shape[2], shape[1]});
  attention::forward(stream, q, k, v, again, masking, no_sums);
  CHECK(attention_agrees(cs::to_host(stream, again), problem.out));

  array dq(stream, shape, NAN);
  array dk(stream, k.shape(), NAN);
  array dv(stream, k.shape(), NAN);
  attention::backward(stream, {q, k, v, out, sums, masking}, problem.d_out.on_device, dq, dk, dv);
  CHECK(attention_agrees(cs::to_host(stream, dq), problem.dq, 2e-2));
  CHECK(attention_agrees(cs::to_host(stream, dk), problem.dk, 2e-2));
  CHECK(attention_agrees(cs::to_host(stream, dv), problem.dv, 2e-2));
}

void check_decode(int d, int page, int group,
                  const std::vector<int>& lengths = {576, 0, 1, 17, 64, 333}) {
  INFO("D ", d, ", pages of ", page, ", group ", group);
  constexpr int keys = 576;
  constexpr int kv_heads = 2;
  const index64 batches = lengths.size();
  const cs::stream stream;
  matmul::attention_problem problem(stream, {batches, 1, index64{kv_heads} * group, d}, keys,
                                    kv_heads);
  problem.solve([&](index64 batch, index64 /*position*/) { return index64{lengths[batch]}; });

  std::vector<int> table(batches * keys / page);
  std::iota(table.begin(), table.end(), 0);
  std::ranges::shuffle(table, std::mt19937(1));
  // What lies past a sequence's end is NaN, and its pages there do not exist.
  const index64 token = index64{kv_heads} * d;
  const auto paged = [&](const std::vector<bf16>& values) {
    std::vector<bf16> pages(values.size(), NAN);
    for (index64 i = 0; i < batches * keys; ++i) {
      if (i % keys < lengths[i / keys])
        std::copy_n(&values[i * token], token.value(),
                    &pages[(index64{table[i / page]} * page + i % page) * token]);
    }
    array cache(stream, {table.size(), page, kv_heads, d});
    cs::copy(stream, pages, cache);
    return cache;
  };
  const array k = paged(problem.k.on_host);
  const array v = paged(problem.v.on_host);
  for (index64 i = 0; i < table.size(); ++i) {
    if (i * page % keys >= lengths[i * page / keys]) table[i] = INT32_MAX;
  }
  const auto pages = cs::to_device(stream, table);
  const auto device_lengths = cs::to_device(stream, lengths);
  const cs::coords<3> shape{batches, index64{kv_heads} * group, d};
  for (const int shares : {0, 1, 2, 6, 7, 300}) {
    CAPTURE(shares);
    cs::device_mdarray<bf16, cs::dims<3>> out(stream, shape, NAN);
    attention::decode(stream, cs::reshape(problem.q.on_device.view(), shape),
                      {k, v, cs::as_mdspan(pages, {batches, keys / page}), device_lengths}, out,
                      shares);
    CHECK(attention_agrees(cs::to_host(stream, out), problem.out));
  }
}

__global__ void list_tiles(attention::tile_order<3> order, cs::device_span<int> visited) {
  for (const index64 i : cs::grid_stride(visited.size())) {
    const attention::query_tile tile = order[cs::narrow<int>(i)];
    visited[i] = (tile.batch * 5 + tile.head) * 4 + (tile.first_group + 2) / 3;
  }
}

}  // namespace

TEST_CASE("attention and its gradients, for both head sizes, causal or not") {
  for (const int d : {64, 128}) {
    for (const bool causal : {false, true}) {
      check_passes({2, 1, 2, d}, 1, 2, causal);
      check_passes({1, 128, 1, d}, 128, 1, causal);
      check_passes({1, 421, 2, d}, 421, 1, causal);
      check_passes({2, 70, 3, d}, 300, 3, causal);
      check_passes({1, 400, 2, d}, 130, 2, causal);
    }
  }
}

TEST_CASE("attention over several tiles a block" * UNSANITIZED) {
  check_passes({7, 200, 24, 64}, 140, 6, true);
  check_passes({7, 130, 24, 128}, 40, 6, false);
}

TEST_CASE("the order of causal tiles has each once, and ends with the shortest") {
  const cs::stream stream;
  for (const int section_heads : {1, 2, 4, 5, 15}) {
    const attention::tile_order<3> order{3, 5, 4, section_heads, 2};
    cs::device_buffer<int> visited(stream, order.size(), -1);
    cs::launch(stream, cs::cover(order.size()), list_tiles, order, visited);
    std::vector<int> found = cs::to_host(stream, visited);
    CHECK(found.back() % 4 == 0);
    std::ranges::sort(found);
    for (int i = 0; i < order.size(); ++i) CHECK(found[i] == i);
  }
}

TEST_CASE("decoding from a paged cache") {
  for (const int d : {64, 128}) {
    check_decode(d, 16, 5);
    check_decode(d, 64, 1);
  }
  check_decode(128, 16, 64);
  check_decode(64, 16, 3, {500});
  std::mt19937 random(1);
  for (const int batches : {32, 70}) {
    std::vector<int> lengths(batches);
    for (int& length : lengths) length = static_cast<int>(random() % 577);
    check_decode(128, 64, 2, lengths);
  }
}

TEST_CASE("attention says why it cannot take a shape") {
  const cs::stream stream;
  array q(stream, {1, 8, 3, 64});
  array k(stream, {1, 8, 2, 64});
  CHECK_THROWS_AS(attention::forward(stream, q, k, k, q, attention::mask::none),
                  std::invalid_argument);
}
