// The lifetimes of graphs, execs and the buffers that they use.
#include <array>
#include <thread>

#include "helpers.hpp"

using buffer = cs::device_buffer<int>;

// The stand-in aborts if a graph is destroyed before its exec, or if an empty child is embedded.
TEST_CASE("graph, child, exec and buffer can be destroyed in any order") {
  std::array order = {0, 1, 2, 3};
  do {
    {
      const cs::stream stream;
      cs::pinned_buffer<int> runs(1, 0);
      std::optional<buffer> values(std::in_place, stream, 4, 0);
      std::optional<cs::graph> child = cs::capture(stream, [&](cs::recorder& rec) {
        launch_increment(rec, *values);
        launch_increment(rec, runs);
      });
      std::optional<cs::graph> parent(std::in_place);
      parent->add_child({}, cs::graph());
      parent->add_child({}, *child);
      std::optional<cs::graph_exec> exec = parent->instantiate();

      int launches = 0;
      const auto calls = calls_of([&] {
        for (const int victim : order) {
          if (exec) exec->launch(stream), ++launches;
          if (victim == 0) values.reset();
          if (victim == 1) child.reset();
          if (victim == 2) parent.reset();
          if (victim == 3) exec.reset();
        }
      });
      CHECK(std::ranges::find(calls, "cudaGraphExecDestroy") <
            std::ranges::find(calls, "cudaGraphDestroy"));
      CHECK(has(calls, "cudaGraphDestroy"));
      CHECK(runs.on_host()[0] == launches);
    }
    CHECK(all_released());
  } while (std::ranges::next_permutation(order).found);
}

TEST_CASE("a replay makes the same calls however much the graph owns") {
  const auto replay_calls = [](int buffers) {
    const cs::stream stream;
    const cs::graph_exec exec = cs::capture(stream, [&](cs::recorder& rec) {
                                  for (int i = 0; i < buffers; ++i) const buffer scratch(rec, 1, 0);
                                }).instantiate();
    exec.launch(stream);
    return calls_of([&] { exec.launch(stream); });
  };
  CHECK(replay_calls(1) == replay_calls(300));
  CHECK(all_released());
}

TEST_CASE("an update releases the old buffer only after the launches that use it") {
  {
    const cs::stream stream;
    const auto graph_with_own_buffer = [&] {
      buffer values(stream, 4, 0);
      return cs::capture(stream, [&](cs::recorder& rec) { launch_increment(rec, values); });
    };
    cs::graph_exec exec = graph_with_own_buffer().instantiate();
    const cs::stream other;
    exec.launch(other);
    exec.update(graph_with_own_buffer());
    stream.synchronize();
    CHECK(fake::blocks_of(cudaMemoryTypeDevice) == 2);
    other.synchronize();
    CHECK(fake::blocks_of(cudaMemoryTypeDevice) == 1);
    exec.launch(stream);
  }
  CHECK(all_released());
}

TEST_CASE("destructors leave a foreign capture intact, and its graph keeps its buffers") {
  {
    const cs::stream stream;
    const cs::stream other;
    std::optional<buffer> earlier(std::in_place, stream, 4, 0);
    std::optional<buffer> beside(std::in_place, other, 4, 0);
    std::optional<buffer> captured(std::in_place, stream, 4, 0);
    cs::pinned_buffer<int> pinned(1, 0);
    launch_increment(stream, *earlier);

    cs::check(cudaStreamBeginCapture(stream.native(), cudaStreamCaptureModeGlobal));
    launch_increment(stream, *captured);
    launch_increment(stream, pinned);
    earlier.reset();
    beside.reset();
    captured.reset();
    cudaGraph_t graph = nullptr;
    cs::check(cudaStreamEndCapture(stream.native(), &graph));

    cudaGraphExec_t exec = nullptr;
    cs::check(cudaGraphInstantiate(&exec, graph, 0));
    stream.synchronize();
    other.synchronize();
    CHECK(fake::blocks_of(cudaMemoryTypeDevice) == 1);
    CHECK_REFUSED("launches cannot be seen", pinned.on_host());
    cs::check(cudaGraphLaunch(exec, stream.native()));
    cs::check(cudaGraphExecDestroy(exec));
    cs::check(cudaGraphDestroy(graph));
    fake::drain();
    CHECK(pinned.on_host()[0] == 1);
  }
  CHECK(all_released());
}

TEST_CASE("a capture fails if anything inside it failed, on any thread") {
  {
    const cs::stream stream;
    buffer values(stream, 2, 0);
    cs::pinned_buffer<int> pinned(2, 0);
    const auto swallowing = [&](auto action) {
      return cs::capture(stream,
                         [&](cs::recorder& /*rec*/) { message_of<std::exception>(action); });
    };
    CHECK_REFUSED("was caught", swallowing([&] {
                    cs::enqueue(stream, [](cudaStream_t) { throw std::range_error("the user's"); });
                  }));
    CHECK_REFUSED(
        "was caught", swallowing([&] {
          std::jthread([&] {
            message_of<cs::error>([&] { cs::copy(stream, values, pinned.subspan(0, 1)); });
          }).join();
        }));
    CHECK_REFUSED("read it after the launch", cs::capture(stream, [&](cs::recorder& rec) {
                    cs::copy(rec, values, pinned);
                    (void)pinned.on_host();
                  }));
    CHECK_REFUSED("another call is giving the stream work",
                  cs::enqueue(stream, [&](cudaStream_t) { (void)swallowing([] {}); }));
  }
  CHECK(all_released());
}
