// Stream capture, whether cudasafe or other code began it.
#include <cudasafe/graph.hpp>
#include <optional>
#include <thread>

#include "support/gpu.hpp"

namespace {

using buffer = cs::device_buffer<int>;

void add_to(cs::stream_ref stream, cs::device_span<int> values, int amount) {
  cs::launch(stream, cs::cover(values.size()), add<>, values, amount);
}

__global__ void set_if_below(cs::device_span<const int> value, int limit, cs::condition flag) {
  flag.set(value[0] < limit);
}
__global__ void set_if_odd(cs::device_span<const int> value, cs::condition flag) {
  flag.set(value[0] % 2 == 1);
}

}  // namespace

TEST_CASE("forks run in parallel, and are joined at the end of the capture if not before") {
  const cs::stream stream;
  const cs::stream plain;
  buffer values(stream, 4, 0);
  const cs::graph graph = cs::capture(stream, [&](cs::recorder& rec) {
    add_to(rec, values, 1);
    const cs::recorder joined = rec.fork();
    add_to(joined, values.subspan(0, 1), 10);
    add_to(rec.fork(), values.subspan(1, 1), 20);
    plain.wait(rec.record());
    add_to(plain, values.subspan(2, 1), 30);
    rec.wait(joined);
    cs::copy(rec, values.subspan(0, 1), values.subspan(3, 1));
  });
  CHECK_FALSE(plain.capturing());
  std::size_t edges = 0;
  cs::check(cudaGraphGetEdges(graph.native(), nullptr, nullptr, nullptr, &edges));
  CHECK(graph.size() == 5);
  CHECK(edges == 5);
  graph.instantiate().launch(stream);
  CHECK(cs::to_host(stream, values) == std::vector{11, 21, 31, 11});
}

TEST_CASE("a buffer made under capture is allocated once, filled at each replay, and kept alive") {
  const cs::stream stream;
  buffer result(stream, 4, 0);
  const cs::index64 before = bytes_in_use();
  {
    const cs::graph graph = cs::capture(stream, [&](cs::recorder& rec) {
      buffer scratch(rec, 4, 5);
      add_to(rec, scratch, 1);
      cs::copy(rec, scratch, result);
    });
    cs::graph parent;
    parent.add_child({}, graph);
    const cs::graph_exec exec = parent.instantiate();
    exec.launch(stream);
    exec.launch(stream);
    CHECK(all_equal(cs::to_host(stream, result), 6));
    CHECK(bytes_in_use() == before + 16);
  }
  stream.synchronize();
  CHECK(bytes_in_use() == before);
}

TEST_CASE("a replay reads pinned sources and runs callbacks again, after their owners are gone") {
  const cs::stream stream;
  const cs::stream other;
  buffer result(stream, 1, 0);
  std::optional<cs::pinned_buffer<int>> counter(std::in_place, 1, 0);
  const cs::graph_exec exec = cs::capture(stream, [&](cs::recorder& rec) {
                                const auto count = [](std::span<int> value) {
                                  if (++value[0] == 3) throw std::range_error("third");
                                };
                                cs::call_on_host(rec, count, *counter);
                                cs::copy(rec, *counter, result);
                              }).instantiate();
  counter.reset();
  const cs::pinned_buffer<int> intruder(1, -100);
  exec.launch(stream);
  exec.launch(stream);
  CHECK(cs::to_host(stream, result)[0] == 2);
  exec.launch(other);
  other.record().synchronize();
  stream.synchronize();
  CHECK_THROWS_AS(other.synchronize(), std::range_error);
}

TEST_CASE("if and while nodes nest") {
  const cs::stream stream;
  buffer counter(stream, 1, 0);
  buffer odd_ones(stream, 1, 0);
  const cs::graph graph = cs::capture(stream, [&](cs::recorder& rec) {
    const cs::condition more = rec.make_condition(true);
    rec.run_while(more, [&](cs::recorder& loop) {
      add_to(loop, counter, 1);
      const cs::condition odd = loop.make_condition(false);
      cs::launch(loop, one_thread, set_if_odd, counter, odd);
      loop.run_if(odd, [&](cs::recorder& body) { add_to(body, odd_ones, 1); });
      cs::launch(loop, one_thread, set_if_below, counter, 9, more);
    });
    rec.run_if(rec.make_condition(true), [](cs::recorder& /*empty*/) {});
    add_to(rec, odd_ones, 100);
  });
  graph.instantiate().launch(stream);
  CHECK(cs::to_host(stream, odd_ones)[0] == 105);
  CHECK_REFUSED("cannot be cloned", graph.clone());
}

TEST_CASE("what a capture forbids is refused through its stream, and the capture ends") {
  const cs::stream stream;
  const cs::stream other;
  buffer values(stream, 1, 0);
  const cs::event before = stream.record();
  const cs::graph_exec exec = cs::graph().instantiate();
  const auto inside = [&](auto action) {
    return cs::capture(stream, [&](cs::recorder& rec) { add_to(rec.fork(), values, 1), action(); });
  };
  CHECK_REFUSED("under capture", inside([&] { stream.synchronize(); }));
  CHECK_REFUSED("ordinary host memory", inside([&] { (void)cs::to_host(stream, values); }));
  CHECK_REFUSED("ordinary host memory", inside([&] { cs::copy(stream, std::vector{1}, values); }));
  CHECK_REFUSED("same capture", inside([&] { stream.wait(before); }));
  CHECK_REFUSED("same capture", inside([&] { stream.wait(other); }));
  CHECK_REFUSED("recorded under capture", inside([&] { stream.record().synchronize(); }));
  CHECK_REFUSED("add_child", inside([&] { exec.launch(stream); }));
  CHECK_REFUSED("already under capture", inside([&] { (void)inside([] {}); }));
  CHECK_REFUSED("was caught",
                inside([&] { message_of<cs::usage_error>([&] { stream.synchronize(); }); }));
  CHECK_REFUSED("default stream", cs::capture(nullptr, [](cs::recorder&) {}));
  CHECK_THROWS_AS((void)inside([] { throw std::range_error("the user's"); }), std::range_error);
  CHECK_FALSE(stream.capturing());
  CHECK(cs::to_host(stream, values)[0] == 0);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("a raw call that invalidates the capture makes it throw, also inside a body" *
          UNSANITIZED) {
  const cs::stream stream;
  const auto spoil = [](cs::recorder& rec) { (void)cudaStreamSynchronize(rec.native()); };
  CHECK_THROWS_AS((void)cs::capture(stream, spoil), cs::cuda_error);
  CHECK_THROWS_AS(
      (void)cs::capture(stream,
                        [&](cs::recorder& rec) { rec.run_if(rec.make_condition(true), spoil); }),
      cs::cuda_error);
  const auto allocate = [](cs::recorder& /*rec*/) {
    void* block = nullptr;
    (void)cudaMalloc(&block, 8);
  };
  CHECK_THROWS_AS(
      (void)cs::capture(stream,
                        [&](cs::recorder& rec) { rec.run_if(rec.make_condition(true), allocate); }),
      cs::cuda_error);
  (void)cudaGetLastError();
  CHECK(cs::to_host(stream, buffer(stream, 1, 3))[0] == 3);
}

TEST_CASE("a foreign capture survives work on any thread, and its graph keeps its buffers alive") {
  const cs::stream side;
  cudaStream_t foreign = nullptr;
  cs::check(cudaStreamCreateWithFlags(&foreign, cudaStreamNonBlocking));
  cs::pinned_buffer<int> result(1, 0);
  const cs::index64 before = bytes_in_use();
  std::optional<buffer> used_earlier(std::in_place, foreign, 1, 0);
  std::optional<buffer> captured(std::in_place, side, 1, 7);

  cs::check(cudaStreamBeginCapture(foreign, cudaStreamCaptureModeGlobal));
  add_to(foreign, *captured, 1);
  cs::copy(foreign, *captured, result);
  captured.reset();
  used_earlier.reset();
  std::jthread([&] {
    const cs::stream own;
    cs::pinned_buffer<int> pinned(12345);
    cs::copy(own, buffer(own, 12345, 1), pinned);
    CHECK(pinned.on_host()[0] == 1);
    cs::trim_host_pool();
  }).join();
  cudaGraph_t graph = nullptr;
  cs::check(cudaStreamEndCapture(foreign, &graph));

  const buffer intruder(side, 1, -1);
  side.synchronize();
  cudaGraphExec_t exec = nullptr;
  cs::check(cudaGraphInstantiate(&exec, graph));
  cs::check(cudaGraphDestroy(graph));
  cs::check(cudaGraphLaunch(exec, foreign));
  CHECK_REFUSED("launches cannot be seen", result.on_host());
  cs::check(cudaStreamSynchronize(foreign));
  cs::check(cudaGraphExecDestroy(exec));
  cs::check(cudaStreamDestroy(foreign));
  CHECK(result.on_host()[0] == 8);
  cs::trim_device_pool(side.device());
  CHECK(bytes_in_use() == before + 4);
}

TEST_CASE("inside a body, work for an outer stream is refused, and the body's own forks repeat") {
  const cs::stream stream;
  buffer values(stream, 2, 0);
  const auto loop_with = [&](auto work) {
    return cs::capture(stream, [&](cs::recorder& rec) {
      const cs::recorder outer_fork = rec.fork();
      const cs::condition more = rec.make_condition(true);
      rec.run_while(more, [&](cs::recorder& loop) {
        work(rec, outer_fork, loop);
        add_to(loop, values.subspan(0, 1), 1);
        cs::launch(loop, one_thread, set_if_below, values.first(1), 5, more);
      });
      add_to(outer_fork, values.subspan(0, 0), 0);
    });
  };
  using outer = const cs::recorder&;
  const cs::device_span<int> second = values.subspan(1, 1);
  CHECK_REFUSED("would run once",
                loop_with([&](outer, outer fork, outer) { add_to(fork, second, 1); }));
  CHECK_REFUSED("would run once",
                loop_with([&](outer rec, outer, outer) { cs::fill(rec, second, 1); }));
  CHECK_REFUSED("would run once",
                loop_with([&](outer, outer, outer) { add_to(stream, second, 1); }));
  CHECK_REFUSED("would run once", loop_with([&](outer rec, outer, outer) { (void)rec.fork(); }));
  CHECK_REFUSED("would run once", loop_with([&](outer rec, outer, outer) {
                  rec.run_if(rec.make_condition(true), [](cs::recorder&) {});
                }));
  CHECK_REFUSED("would run once", loop_with([&](outer, outer, outer loop) {
                  loop.run_if(loop.make_condition(true),
                              [&](cs::recorder&) { add_to(loop, second, 1); });
                }));
  CHECK_REFUSED("cannot hold a host callback",
                loop_with([&](outer, outer, outer loop) { cs::call_on_host(loop, [] {}); }));
  CHECK_REFUSED("cannot hold a host callback", loop_with([&](outer, outer, outer loop) {
                  cs::enqueue(loop, [](cudaStream_t on) {
                    return cudaLaunchHostFunc(on, [](void*) {}, nullptr);
                  });
                }));
  loop_with([&](outer rec, outer, outer loop) {
    const buffer scratch(rec, 1);
    add_to(loop.fork(), second, 10);
  })
      .instantiate()
      .launch(stream);
  CHECK(cs::to_host(stream, values) == std::vector{5, 50});
}
