// Buffers that are created and destroyed inside one capture share memory, and no others do.
#include <cudasafe/graph.hpp>
#include <cudasafe/kernel.hpp>
#include <optional>

#include "support/gpu.hpp"

namespace {

using buffer = cs::device_buffer<int>;
constexpr cs::index64 mebibyte = 1 << 20;
constexpr cs::index64 ints = mebibyte / sizeof(int);

__global__ void sum_ends(cs::device_span<const int> values, cs::atomic_span<int> total) {
  total[0] += values[0] + values[values.size() / 2] + values[values.size() - 1];
}

__global__ void pause(int microseconds) {
  for (int i = 0; i < microseconds; ++i) __nanosleep(1000);
}

// Adds 3 * `value` to the total, by way of a temporary.
void step(cs::stream_ref stream, cs::index64 count, int value, cs::device_span<int> total) {
  buffer temporary(stream, count);
  cs::fill(stream, temporary, value);
  cs::launch(stream, one_thread, pause, 20);
  cs::launch(stream, one_thread, sum_ends, temporary, total);
}

cs::index64 settled_bytes() {
  cs::trim_device_pool(cs::device::current());
  return bytes_in_use();
}

}  // namespace

TEST_CASE("a capture of many steps needs memory for only a few temporaries, of any sizes") {
  const cs::stream stream;
  buffer total(stream, 1, 0);
  const cs::index64 before = settled_bytes();
  constexpr int steps = 40;
  for (const std::string sizes : {"equal", "rising", "falling", "random"}) {
    CAPTURE(sizes);
    std::mt19937 random(1);
    const auto size_at = [&](int i) -> cs::index64 {
      if (sizes == "random") return 1 + random() % 40;
      return sizes == "equal" ? 40 : sizes == "rising" ? i : steps + 1 - i;
    };
    cs::fill(stream, total, 0);
    const cs::graph graph = cs::capture(stream, [&](cs::recorder& rec) {
      for (int i = 1; i <= steps; ++i) step(rec, size_at(i) * ints + i, i, total);
    });
    CHECK(bytes_in_use() - before <= 3 * 42 * mebibyte);
    cs::graph outer;
    outer.add_child({}, graph);
    outer.instantiate().launch(stream);
    graph.instantiate().launch(stream);
    CHECK(cs::to_host(stream, total)[0] == 2 * 3 * steps * (steps + 1) / 2);
  }
  CHECK(settled_bytes() == before);
}

TEST_CASE("a graph of equal temporaries keeps the memory of one") {
  const cs::stream stream;
  buffer total(stream, 1, 0);
  const cs::index64 before = settled_bytes();
  const cs::graph graph = cs::capture(stream, [&](cs::recorder& rec) {
    for (int i = 1; i <= 100; ++i) step(rec, 256 * ints, i, total);
  });
  CHECK(bytes_in_use() - before == 256 * mebibyte);
  graph.instantiate().launch(stream);
  CHECK(cs::to_host(stream, total)[0] == 3 * 5050);
}

TEST_CASE("small temporaries share memory, and small buffers among them keep their contents") {
  const cs::stream stream;
  buffer total(stream, 1, 0);
  const cs::index64 before = settled_bytes();
  constexpr int steps = 600;
  std::vector<buffer> counters;
  std::mt19937 random(2);
  const cs::graph_exec exec =
      cs::capture(stream, [&](cs::recorder& rec) {
        for (int i = 1; i <= steps; ++i) {
          const buffer outer(rec, 1 + random() % (ints / 2), 1);
          step(rec, 1 + random() % (ints - 200), i, total);
          cs::launch(rec, one_thread, sum_ends, outer, total);
          if (i % 200 == 0) cs::launch(rec, one_thread, add<>, counters.emplace_back(rec, 3), 1);
        }
      }).instantiate();
  CHECK(bytes_in_use() - before <= 20 * mebibyte);
  for (buffer& counter : counters) cs::fill(stream, counter, 5);
  for (int i = 0; i < 2; ++i) exec.launch(stream);
  CHECK(cs::to_host(stream, total)[0] == 2 * 3 * (steps * (steps + 1) / 2 + steps));
  for (const buffer& counter : counters) CHECK(all_equal(cs::to_host(stream, counter), 7));
}

TEST_CASE("small temporaries of parallel branches do not overwrite each other") {
  const cs::stream stream;
  buffer total(stream, 1, 0);
  const cs::index64 before = settled_bytes();
  const cs::graph graph = cs::capture(stream, [&](cs::recorder& rec) {
    for (int round = 0; round < 20; ++round) {
      const cs::recorder branches[] = {rec.fork(), rec.fork()};
      for (int i = 0; i < 8; ++i) step(branches[i / 4], ints / 2 - 7, i < 4 ? 1 : 1000, total);
      for (const cs::recorder& branch : branches) rec.wait(branch);
    }
  });
  CHECK(bytes_in_use() - before <= 12 * mebibyte);
  graph.instantiate().launch(stream);
  CHECK(cs::to_host(stream, total)[0] == 20 * 4 * 3 * 1001);
}

TEST_CASE("a graph with a few small temporaries takes no slab") {
  const cs::stream stream;
  buffer total(stream, 1, 0);
  const cs::index64 before = settled_bytes();
  const cs::graph graph = cs::capture(stream, [&](cs::recorder& rec) {
    for (int i = 0; i < 10; ++i) step(rec, 100, i, total);
  });
  CHECK(bytes_in_use() - before < mebibyte);
}

TEST_CASE("temporaries share memory in a foreign capture, where each step reads the last") {
  const cs::stream stream;
  buffer total(stream, 1, 0);
  const cs::index64 before = settled_bytes();
  cs::check(cudaStreamBeginCapture(stream.native(), cudaStreamCaptureModeGlobal));
  {
    buffer last(stream, 8 * ints, 0);
    for (int i = 0; i < 30; ++i) {
      buffer next(stream, last.size(), 1000);
      cs::launch(stream, cs::occupy(), copy_over<>, last, next);
      cs::launch(stream, cs::occupy(), add<>, next, 1);
      last = std::move(next);
    }
    cs::launch(stream, one_thread, sum_ends, last, total);
  }
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  cs::check(cudaStreamEndCapture(stream.native(), &graph));
  CHECK(bytes_in_use() - before <= 5 * 8 * mebibyte);
  cs::check(cudaGraphInstantiate(&exec, graph));
  cs::check(cudaGraphDestroy(graph));
  cs::check(cudaGraphLaunch(exec, stream.native()));
  CHECK(cs::to_host(stream, total)[0] == 3 * 30);
  cs::check(cudaGraphExecDestroy(exec));
  CHECK(eventually([&] { return bytes_in_use() == before; }));
}

TEST_CASE("parallel branches do not share memory, and joined ones do") {
  const cs::stream stream;
  buffer total(stream, 1, 0);
  const cs::index64 before = settled_bytes();
  const cs::graph graph = cs::capture(stream, [&](cs::recorder& rec) {
    for (int round = 0; round < 10; ++round) {
      const cs::recorder branches[] = {rec.fork(), rec.fork(), rec.fork()};
      for (int i = 0; i < 3; ++i) step(branches[i], 4 * ints, 1 << (8 * i), total);
      for (const cs::recorder& branch : branches) rec.wait(branch);
    }
  });
  CHECK(bytes_in_use() - before <= 5 * 4 * mebibyte);
  graph.instantiate().launch(stream);
  CHECK(cs::to_host(stream, total)[0] == 30 * 0x010101);
}

TEST_CASE("a temporary that a fork uses shares no memory with work that the fork can overlap") {
  const cs::stream stream;
  buffer total(stream, 1, 0);
  cs::capture(stream,
              [&](cs::recorder& rec) {
                const cs::recorder early = rec.fork();
                step(rec, 4 * ints, 1, total);
                {
                  buffer temporary(rec, 4 * ints);
                  cs::fill(early, temporary, 100);
                  cs::launch(early, one_thread, pause, 200);
                  cs::launch(early, one_thread, sum_ends, temporary, total);
                }
                step(rec, 4 * ints, 10'000, total);
              })
      .instantiate()
      .launch(stream);
  CHECK(cs::to_host(stream, total)[0] == 3 * 10'101);
}

TEST_CASE("a buffer that outlives its capture, or is written outside it, keeps its contents") {
  const cs::stream stream;
  const cs::stream beside;
  buffer total(stream, 1, 0);
  buffer state;
  std::optional<cs::graph_exec> exec = cs::capture(stream, [&](cs::recorder& rec) {
                                         step(rec, 4 * ints, 0, total);
                                         {
                                           buffer constants(rec, 4 * ints);
                                           cs::fill(beside, constants, 100);
                                           cs::launch(rec, one_thread, sum_ends, constants, total);
                                         }
                                         step(rec, 4 * ints, 0, total);
                                         state = buffer(rec, 4 * ints);
                                         cs::launch(rec, cs::occupy(), add<>, state, 1);
                                         for (int i = 0; i < 3; ++i) step(rec, 4 * ints, 0, total);
                                       }).instantiate();
  stream.wait(beside);
  cs::fill(stream, state, 5);
  for (int i = 0; i < 3; ++i) exec->launch(stream);
  CHECK(cs::to_host(stream, total)[0] == 3 * 3 * 100);
  CHECK(all_equal(cs::to_host(stream, state), 8));

  exec.reset();
  int* const released = cs::unsafe::release(stream, std::move(state));
  CHECK(all_equal(cs::to_host(stream, cs::borrow(released, 4 * ints)), 8));
  cs::check(cudaFreeAsync(released, stream.native()));
}

TEST_CASE("raw work on a temporary's own stream counts as a use of it") {
  const cs::stream stream;
  buffer total(stream, 1, 0);
  cs::capture(stream,
              [&](cs::recorder& rec) {
                std::optional<buffer> workspace(std::in_place, rec, 4 * ints, 1);
                const cs::recorder side = rec.fork();
                const cs::device_span<const int> untracked =
                    cs::unsafe::span_at(cs::unsafe::raw_pointer(*workspace), 4 * ints);
                cs::launch(rec, one_thread, pause, 500);
                cs::launch(rec, one_thread, sum_ends, untracked, total);
                workspace.reset();
                for (int i = 0; i < 3; ++i) step(side, 4 * ints, 100, total);
              })
      .instantiate()
      .launch(stream);
  CHECK(cs::to_host(stream, total)[0] == 3 + 900);
}

TEST_CASE("a branch that does not wait for a temporary's initial value still reads it") {
  const cs::stream stream;
  buffer total(stream, 1, 0);
  const cs::graph_exec exec = cs::capture(stream, [&](cs::recorder& rec) {
                                step(rec, 4 * ints, 0, total);
                                const cs::recorder side = rec.fork();
                                cs::launch(rec, one_thread, pause, 500);
                                {
                                  const buffer constants(rec, 4 * ints, 7);
                                  cs::launch(side, one_thread, sum_ends, constants, total);
                                }
                                step(rec, 4 * ints, 0, total);
                              }).instantiate();
  for (int i = 0; i < 2; ++i) exec.launch(stream);
  CHECK(cs::to_host(stream, total)[0] == 2 * 3 * 7);
}
