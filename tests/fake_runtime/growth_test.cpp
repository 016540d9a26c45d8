// Behavior in large programs: no recursion, no unbounded growth, and no operation whose cost
// depends on the number of unrelated objects.
#include <atomic>
#include <cudasafe/detail/support/word_map.hpp>
#include <unordered_map>

#include "helpers.hpp"

TEST_CASE("a word_map agrees with std::unordered_map") {
  std::mt19937_64 random(3);
  for (const unsigned keys : {6U, 40U, 3000U}) {
    cs::detail::word_map ours;
    std::unordered_map<std::uint64_t, std::uint64_t> theirs;
    bool same = true;
    for (int i = 0; i < 20'000; ++i) {
      const std::uint64_t key = random() % keys * 16;
      same = same && ours.get(key) == (theirs.contains(key) ? theirs[key] : 0);
      if (random() % 3 == 0) {
        ours.erase(key);
        theirs.erase(key);
      } else {
        ours[key] = theirs[key] = random();
      }
    }
    CHECK(same);
    CHECK(ours.size() == theirs.size());
  }
}

TEST_CASE("long chains are walked and released without recursion" * ONE_THREAD) {
  struct link {
    cs::device_ptr<const link> next;
    cs::device_span<int> payload;
  };
  {
    const cs::stream stream;
    cs::pinned_buffer<int> tail(1, 0);
    SUBCASE("objects that point to each other") {
      cs::device_object<link> head(stream, link{{}, tail});
      for (int i = 0; i < 18'000; ++i)
        head = cs::device_object<link>(stream, link{head.view(), {}});
      cs::enqueue(
          stream,
          [&](cudaStream_t on, const link*) {
            launch_increment(on, cs::unsafe::span_at(cs::unsafe::raw_pointer(tail), 1));
          },
          head);
      CHECK(tail.on_host()[0] == 1);
    }
    SUBCASE("keep-alives that own each other") {
      cs::device_buffer<int> memory(stream, 1);
      cs::device_buffer<int> head;
      for (int i = 0; i < 100'000; ++i)
        head = cs::borrow(cs::unsafe::raw_pointer(memory), 1, std::exchange(head, {}));
    }
    SUBCASE("closures that each own something") {
      cs::graph graph;
      for (int i = 0; i < 100'000; ++i) graph.add_host({}, [owned = cs::event()] {});
    }
  }
  CHECK(all_released());
}

TEST_CASE("on_host visits shared subtrees once") {
  struct fork_node {
    cs::device_ptr<const fork_node> left, right;
    cs::device_span<int> payload;
  };
  {
    const cs::stream stream;
    cs::pinned_buffer<int> leaf(1, 7);
    cs::device_object<fork_node> left(stream, {{}, {}, leaf});
    cs::device_object<fork_node> right(stream, {{}, {}, leaf});
    // There are 2^200 paths.
    for (int level = 0; level < 200; ++level) {
      const fork_node both{left.view(), right.view(), {}};
      cs::device_object<fork_node> next(stream, both);
      right = cs::device_object<fork_node>(stream, both);
      left = std::move(next);
    }
    CHECK(leaf.on_host()[0] == 7);
  }
  CHECK(all_released());
}

TEST_CASE("events are reused while another thread waits on the stream") {
  {
    const cs::stream shared;
    cs::pinned_buffer<int> slow(1, 0);
    launch_increment(shared, slow);
    const int before = live_events();
    fake::before_each_call() = [&, served = false]() mutable {
      if (std::exchange(served, true)) return;
      cs::pinned_buffer<int> request(1, 0);
      for (int i = 0; i < 2000; ++i) {
        launch_increment(shared, request);
        (void)request.on_host();
      }
    };
    CHECK(slow.on_host()[0] == 1);
    fake::before_each_call() = nullptr;
    CHECK(live_events() - before < 5);
  }
  CHECK(all_released());
}

TEST_CASE("replaced closures are destroyed even if the program only ever waits with on_host") {
  {
    const cs::stream stream;
    cs::pinned_buffer<int> result(1, 0);
    const auto alive = std::make_shared<int>();
    cs::graph graph;
    const cs::host_node node = graph.add_host({}, [](std::span<int>) {}, result);
    cs::graph_exec exec = graph.instantiate();
    for (int i = 0; i < 500; ++i) {
      exec.launch(stream);
      exec.update_host(node, [alive](std::span<int>) {}, result);
      (void)result.on_host();
    }
    CHECK(alive.use_count() == 2);
  }
  CHECK(all_released());
}

TEST_CASE("a foreign graph's buffers are freed with it, with no further call") {
  const raw_stream foreign;
  for (int i = 0; i < 200; ++i) {
    cs::check(cudaStreamBeginCapture(foreign.handle, cudaStreamCaptureModeGlobal));
    const cs::device_buffer<int> temporary(foreign.handle, 4, 0);
    cudaGraph_t graph = nullptr;
    cs::check(cudaStreamEndCapture(foreign.handle, &graph));
    cs::check(cudaGraphDestroy(graph));
  }
  CHECK(eventually([] { return fake::blocks_of(cudaMemoryTypeDevice) == 0; }));
  CHECK(all_released());
}

TEST_CASE("a host that runs ahead of the GPU pins a bounded number of temporaries") {
  {
    const cs::stream stream;
    const std::jthread slow_gpu([](const std::stop_token& stop) {
      for (; !stop.stop_requested(); usleep(20'000)) fake::run_all();
    });
    for (int batch = 0; batch < 60; ++batch) {
      cs::pinned_buffer<int> staging(4 << 20);
      launch_increment(stream, staging.subspan(0, 0));
    }
    CHECK(cs::host_pool_usage().reserved <= 80 << 20);
  }
  CHECK(all_released());
}

TEST_CASE("a pinned allocation does not wait forever for a GPU that makes no progress") {
  {
    const cs::stream stream;
    for (int batch = 0; batch < 6; ++batch) {
      cs::pinned_buffer<int> staging(4 << 20);
      launch_increment(stream, staging.subspan(0, 0));
    }
    CHECK(fake::blocks_of(cudaMemoryTypeHost) == 6);
  }
  CHECK(all_released());
}

TEST_CASE("cudaMalloc can reuse a destroyed buffer's memory with no further call") {
  const cs::stream first;
  const cs::stream second;
  const raw_stream foreign;
  fake::drain();
  {
    cs::device_buffer<int> values(first, 8, 0);
    SUBCASE("after one owned stream") { launch_increment(first, values); }
    SUBCASE("after two owned streams") { launch_increment(second, values); }
    SUBCASE("after a foreign stream") { launch_increment(foreign.handle, values); }
    SUBCASE("after a stream whose handle the user has") { (void)first.native(); }
    SUBCASE("after a synchronization") { first.synchronize(); }
    SUBCASE("on a foreign stream alone") { values = cs::device_buffer<int>(foreign.handle, 8, 0); }
  }
  CHECK(eventually([] {
    fake::run_all();
    return fake::blocks_of(cudaMemoryTypeDevice) + fake::unsynchronized_frees() == 0;
  }));
}

TEST_CASE("a stalled stream delays only its own buffers") {
  {
    const raw_stream stalled;
    const raw_stream flowing;
    const raw_stream other;
    for (cudaStream_t second_user : {stalled.handle, other.handle}) {
      cs::device_buffer<int> values(flowing.handle, 8, 0);
      launch_increment(second_user, values);
    }
    cs::check(cudaStreamSynchronize(other.handle));
    cs::check(cudaStreamSynchronize(flowing.handle));
    CHECK(fake::blocks_of(cudaMemoryTypeDevice) == 1);
  }
  CHECK(all_released());
}

TEST_CASE("an operation makes the same calls however many streams and pending releases exist") {
  const auto typical_calls = [](int others) {
    const std::vector<raw_stream> busy(others);
    const std::vector<cs::stream> owned(others);
    for (const raw_stream& each : busy) {
      cs::pinned_buffer<char> parked(4096);
      cs::enqueue(each.handle, [](cudaStream_t, char*) {}, parked);
    }
    const cs::stream stream;
    const raw_stream foreign;
    cs::pinned_buffer<int> result(1, 0);
    const auto operate = [&] {
      cs::device_buffer<int> values(stream, 1, 0);
      launch_increment(foreign.handle, result);
      launch_increment(stream, values);
      (void)result.on_host();
      stream.synchronize();
    };
    operate();
    std::size_t fewest = SIZE_MAX;  // varies, as the background thread makes some calls
    for (int i = 0; i < 5; ++i) fewest = std::min(fewest, calls_of(operate).size());
    return fewest;
  };
  const std::size_t alone = typical_calls(0);
  CHECK(typical_calls(500) <= alone + 4);
  CHECK(all_released());
}
