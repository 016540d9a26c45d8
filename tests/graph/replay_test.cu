// Tests else and switch nodes, and the replay cache.
#include <cudasafe/graph.hpp>
#include <cudasafe/layout.hpp>

#include "support/gpu.hpp"

namespace {

using cs::index64;

__global__ void choose(cs::device_span<const index64> input, cs::condition is_even,
                       cs::selector which) {
  is_even.set(input[0] % 2 == 0);
  which.set(input[0]);
}

void add_twice(cs::stream_ref stream, cs::device_span<int> values, int amount) {
  for (int i = 0; i < 2; ++i) cs::launch(stream, cs::cover(values.size()), add<>, values, amount);
}

void set_all(cs::stream_ref stream, cs::device_span<int> values, int value) {
  cs::fill(stream, values, value);
}

__global__ void subtract(cs::device_span<int> values, int amount) {
  for (const index64 i : cs::grid_stride(values.size())) values[i] -= amount;
}

struct padded_arguments {
  char amount;
  cs::device_span<int> values;
};

}  // namespace

TEST_CASE("else and switch nodes run the one body that is chosen") {
  const cs::stream stream;
  cs::device_buffer<index64> input(stream, 1);
  cs::device_buffer<int> out(stream, 1);
  const cs::graph captured = cs::capture(stream, [&](cs::recorder& rec) {
    const cs::condition is_even = rec.make_condition(false);
    const cs::selector which = rec.make_selector(0);
    cs::launch(rec, one_thread, choose, input, is_even, which);
    rec.run_if(
        is_even, [&](cs::recorder& body) { cs::fill(body, out, 100); },
        [&](cs::recorder& body) { cs::fill(body, out, 200); });
    rec.run_switch(which, 4, [&](cs::recorder& body, int i) {
      if (i != 2) cs::launch(body, one_thread, add<>, out, i + 1);
    });
  });
  cs::graph built;
  const cs::condition is_even = built.make_condition(false);
  const cs::selector which = built.make_selector(0);
  const auto branch =
      built.add_if_else({built.add_kernel({}, one_thread, choose, input, is_even, which)}, is_even);
  branch.body().add_fill({}, out, 100);
  branch.body(1).add_fill({}, out, 200);
  CHECK_REFUSED("at least one body", built.add_switch({}, which, 0));
  const auto cases = built.add_switch({branch}, which, 4);
  for (const int i : {0, 1, 3}) cases.body(i).add_kernel({}, one_thread, add<>, out, i + 1);
  CHECK_REFUSED("no such body", cases.body(4));
  CHECK_REFUSED("another graph", cases.body(2).add_switch({}, which, 2));

  for (const cs::graph* graph : {&captured, &std::as_const(built)}) {
    const cs::graph_exec exec = graph->instantiate();
    for (const auto& [given, expected] : {std::pair<std::int64_t, int>{0, 101},
                                          {1, 202},
                                          {2, 100},
                                          {3, 204},
                                          {4, 100},
                                          {-1, 200},
                                          {1LL << 32, 100}}) {
      cs::fill(stream, input, given);
      exec.launch(stream);
      CHECK(cs::to_host(stream, out)[0] == expected);
    }
  }
}

TEST_CASE("the cache captures again when a number, a view or the function changes") {
  const cs::stream stream;
  cs::replay_cache cache(3);
  cs::device_buffer<int> values(stream, 4, 0);
  for (int i = 0; i < 3; ++i) cache.run(stream, add_twice, values, 1);
  CHECK(cache.captures() == 1);
  cache.run(stream, add_twice, values, 10);
  cache.run(stream, add_twice, values.first(2), 100);
  cache.run(stream, add_twice, values, 1);
  CHECK(cache.captures() == 3);
  cache.run(stream, add_twice, values.last(2), 1000);
  CHECK(cache.size() == 3);
  cache.run(stream, add_twice, values, 1);
  CHECK(cache.captures() == 4);
  CHECK(cs::to_host(stream, values) == std::vector{230, 230, 2030, 2030});
  cache.run(cudaStreamLegacy, set_all, values, 1);
  CHECK(all_equal(cs::to_host(cudaStreamLegacy, values), 1));

  const auto first_row = [](cs::stream_ref on, cs::device_mdspan<int, cs::dims<2>> matrix) {
    cs::fill(on, matrix.flat().first(matrix.extent(1)), 7);
  };
  cache.run(stream, first_row, cs::as_mdspan(values, {4, 1}));
  cache.run(stream, first_row, cs::as_mdspan(values, {2, 2}));
  cache.run(stream, first_row, cs::as_mdspan(values, {2, 2}));
  CHECK(cache.captures() == 7);
  CHECK(cs::to_host(stream, values) == std::vector{7, 7, 1, 1});

  for (const int junk : {0, 255}) {
    padded_arguments both;
    std::memset(static_cast<void*>(&both), junk, sizeof both);
    both.amount = 1;
    both.values = values;
    cache.run(
        stream,
        [](cs::stream_ref on, padded_arguments given) {
          add_twice(on, given.values, given.amount);
        },
        both);
  }
  CHECK(cache.captures() == 8);
  cs::capture(stream, [&](cs::recorder& rec) { cache.run(rec, add_twice, values, 5); })
      .instantiate()
      .launch(stream);
  CHECK(cs::to_host(stream, values) == std::vector{21, 21, 15, 15});
}

TEST_CASE("the cache replays no graph of a buffer that has gone, and lets its memory go") {
  const cs::stream stream;
  cs::replay_cache cache;
  cs::device_span<int> stale;
  for (int round = 1; round <= 5; ++round) {
    cs::device_buffer<int> values(stream, 1000, 0);
    cache.run(stream, add_twice, values, 1);
    CHECK(all_equal(cs::to_host(stream, values), 2));
    CHECK(cache.size() == 1);
    stale = values;
  }
  CHECK_REFUSED("owner has been destroyed", cache.run(stream, add_twice, stale, 1));
}

TEST_CASE("the cache keys on a config, and refuses a body that changes an argument") {
  const cs::stream stream;
  cs::replay_cache cache;
  cs::device_buffer<int> values(stream, 64, 0);
  const auto step = [](cs::stream_ref on, const cs::config& shape, cs::device_span<int> all) {
    cs::launch(on, shape, add<>, all, 1);
  };
  for (const int threads : {32, 64, 32})
    cache.run(stream, step, cs::config{cs::blocks{2}, cs::threads{threads}}, values);
  CHECK(cache.captures() == 2);
  CHECK(all_equal(cs::to_host(stream, values), 3));

  cs::replay_cache by_parts;
  const auto in_parts = [](cs::stream_ref on, cs::blocks grid, cs::threads block, cs::shared<int>,
                           cs::device_span<int> all) {
    cs::launch(on, {grid, block}, add<>, all, 1);
  };
  for (const auto [grid, block, words] :
       {std::array{2, 32, 1}, {2, 64, 1}, {3, 32, 1}, {2, 32, 2}, {2, 32, 1}})
    by_parts.run(stream, in_parts, cs::blocks{grid}, cs::threads{block}, cs::shared<int>(words),
                 values);
  CHECK(by_parts.captures() == 4);
  CHECK(all_equal(cs::to_host(stream, values), 8));

  cs::device_buffer<int> other(stream, 64, 0);
  const auto ping_pong = [](cs::stream_ref on, auto& from, auto& to) {
    cs::copy(on, from, to);
    std::swap(from, to);
  };
  CHECK_REFUSED("changed an argument", cache.run(stream, ping_pong, values, other));
  int steps = 0;
  CHECK_REFUSED("changed an argument",
                cache.run(stream, [](cs::stream_ref, int& n) { ++n; }, steps));
  CHECK(cache.size() == 2);
}

TEST_CASE("the cache keys on a kernel that is an argument") {
  const cs::stream stream;
  cs::replay_cache cache;
  cs::device_buffer<int> values(stream, 64, 0);
  const auto step = [](cs::stream_ref on, auto kernel, cs::device_span<int> all) {
    cs::launch(on, cs::cover(all.size()), kernel, all, 1);
  };
  for (const auto kernel : {&add<>, &subtract, &subtract}) cache.run(stream, step, kernel, values);
  CHECK(cache.captures() == 2);
  cache.run(stream, step, subtract, values);
  CHECK(all_equal(cs::to_host(stream, values), -2));
}
