// When deleters run, and where the exceptions of callbacks go.
#include <atomic>
#include <cudasafe/launch/enqueue.hpp>

#include "helpers.hpp"

namespace {

std::atomic<int> reports = 0;

// Counts calls of the error handler. An unexpected message counts as 100.
struct counting_handler {
  counting_handler() { reports = 0; }
  counting_handler(const counting_handler&) = delete;
  counting_handler& operator=(const counting_handler&) = delete;
  ~counting_handler() { cs::set_error_handler(former); }

  cs::error_handler former = cs::set_error_handler([](const cs::error& failure) noexcept {
    reports += std::string(failure.what()).ends_with("no such file") ? 1 : 100;
  });
};

void load(std::span<int> /*values*/) { throw std::range_error("no such file"); }

bool rethrows(cs::stream_ref stream) {
  return message_of<std::range_error>([&] { stream.synchronize(); }) == "no such file";
}

enum nccl_status : unsigned char { ncclSuccess = 0, ncclInvalidUsage = 5, ncclInProgress = 7 };

}  // namespace

TEST_CASE("a deleter never runs inside a launch, an allocation, call_on_host or borrow") {
  {
    const cs::stream stream;
    const raw_stream foreign;
    cs::device_buffer<int> memory(stream, 4, 0);
    int* const address = cs::unsafe::raw_pointer(memory);
    for (const cs::stream_ref used : {cs::stream_ref(stream), cs::stream_ref(foreign.handle)}) {
      std::atomic<std::thread::id> deleted_by;
      launch_increment(used, cs::device_span<int>());
      {
        auto borrowed = cs::borrow(
            address, 1, keep_alive_with([&] { deleted_by = std::this_thread::get_id(); }));
        launch_increment(used, borrowed);
      }
      fake::drain();
      const auto kept = cs::borrow(address, 1, std::make_shared<int>());
      for (int i = 0; i < 200; ++i) {
        cs::device_buffer<int> temporary(used, 1, 0);
        const cs::pinned_buffer<int> pinned(1000 * i + 1);
        launch_increment(used, temporary);
        cs::call_on_host(used, [] {});
      }
      CHECK(deleted_by.load() != std::this_thread::get_id());
      used.synchronize();
      CHECK(eventually([&] { return deleted_by.load() != std::thread::id(); }));
    }
  }
  CHECK(all_released());
}

TEST_CASE("a deleter runs in the wait for its work, or else with no further call") {
  {
    const cs::stream stream;
    const cs::stream joined;
    cs::device_buffer<int> memory(stream, 4, 0);
    cs::pinned_buffer<int> result(1, 0);
    std::atomic<bool> deleted = false;
    {
      auto borrowed =
          cs::borrow(cs::unsafe::raw_pointer(memory), 1, keep_alive_with([&] { deleted = true; }));
      launch_increment(stream, borrowed);
      launch_increment(stream, result);
    }
    CHECK_FALSE(deleted);
    SUBCASE("synchronize") { stream.synchronize(); }
    SUBCASE("on_host") { (void)result.on_host(); }
    SUBCASE("an event") { stream.record().synchronize(); }
    SUBCASE("a stream that waited for it") {
      joined.wait(stream);
      joined.synchronize();
    }
    SUBCASE("no call") {
      fake::run_all();
      eventually([&] { return deleted.load(); });
    }
    CHECK(deleted);
  }
  CHECK(all_released());
}

TEST_CASE("a deleter that blocks delays neither other threads nor the release of other memory") {
  {
    const cs::stream stream;
    cs::device_buffer<int> memory(stream, 4, 0);
    static std::atomic<bool> entered;
    static std::atomic<bool> may_leave;
    {
      auto borrowed = cs::borrow(cs::unsafe::raw_pointer(memory), 1, keep_alive_with([] {
                                   entered = true;
                                   eventually([] { return may_leave.load(); });
                                 }));
      launch_increment(stream, borrowed);
    }
    fake::drain();
    REQUIRE(eventually([] { return entered.load(); }));
    launch_increment(stream, cs::device_span<int>());
    stream.synchronize();
    memory = {};
    CHECK(eventually([] { return fake::unsynchronized_frees() == 0; }));
    may_leave = true;
  }
  CHECK(all_released());
}

TEST_CASE("a callback's exception is reported exactly once, by its own stream") {
  {
    const counting_handler handler;
    std::optional<cs::stream> stream(std::in_place);
    const cs::stream other;
    cs::pinned_buffer<int> earlier(1, 0);
    cs::pinned_buffer<int> loaded(1, 0);
    cs::pinned_buffer<int> derived(1, 0);
    launch_increment(*stream, earlier);
    cs::call_on_host(*stream, load, loaded);
    cs::copy(*stream, loaded, derived);
    other.wait(*stream);
    other.synchronize();
    stream->record().synchronize();
    CHECK(earlier.on_host()[0] == 1);

    int expected_reports = 0;
    SUBCASE("from synchronize") { CHECK(rethrows(*stream)); }
    SUBCASE("from on_host") { CHECK_THROWS_AS((void)loaded.on_host(), std::range_error); }
    SUBCASE("from on_host of a later result") {
      CHECK_THROWS_AS((void)derived.on_host(), std::range_error);
    }
    SUBCASE("to the handler, if an earlier one is pending") {
      cs::call_on_host(*stream, load, loaded);
      CHECK(rethrows(*stream));
      expected_reports = 1;
    }
    SUBCASE("to the handler, if the stream is destroyed before or after it") {
      cs::call_on_host(*stream, load, loaded);
      stream.emplace();
      fake::drain();
      expected_reports = 2;
    }
    CHECK_FALSE(rethrows(*stream));
    CHECK(loaded.on_host()[0] == 0);
    CHECK(reports == expected_reports);
  }
  CHECK(all_released());
}

TEST_CASE("a host node's exception comes from the stream of the launch that threw") {
  for (const bool in_child : {false, true}) {
    for (const int throwing_run : {0, 1, 2, 3, 4}) {
      CAPTURE(in_child);
      CAPTURE(throwing_run);
      const counting_handler handler;
      const cs::stream streams[5];
      cs::graph inner;
      inner.add_host({}, [throwing_run, run = 0]() mutable {
        if (run++ == throwing_run) load({});
      });
      cs::graph outer;
      outer.add_child({}, inner);
      const cs::graph& source = in_child ? outer : inner;
      cs::graph_exec exec = source.instantiate();
      for (const cs::stream& each : streams) {
        exec.launch(each);
        exec.update(source);
      }
      for (int i = 5; i-- > 0;) CHECK(rethrows(streams[i]) == (i == throwing_run));
      CHECK(reports == 0);
    }
  }
  CHECK(all_released());
}

TEST_CASE("a host node's exception goes to the error handler if its launch is ambiguous") {
  {
    const counting_handler handler;
    const cs::stream first;
    const cs::stream second;
    cs::graph graph;
    graph.add_host({}, [run = 0]() mutable {
      if (run++ % 2 == 0) load({});
    });
    const cs::graph_exec one = graph.instantiate();
    const cs::graph_exec two = graph.instantiate();
    one.launch(first);
    two.launch(second);
    CHECK_FALSE(rethrows(second));
    CHECK_FALSE(rethrows(first));
    CHECK(reports == 1);
    two.launch(second);
    CHECK(rethrows(second));
  }
  CHECK(all_released());
}

TEST_CASE("enqueue throws the error that a void function leaves, and no earlier one") {
  const cs::stream stream;
  const auto failing = [](cudaStream_t) { fake::set_last_error(cudaErrorInvalidConfiguration); };
  CHECK_THROWS_AS(cs::enqueue(stream, failing), cs::cuda_error);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
  fake::set_last_error(cudaErrorMemoryAllocation);
  cs::enqueue(stream, [](cudaStream_t) {});
  CHECK(cudaPeekAtLastError() == cudaErrorMemoryAllocation);
  CHECK_THROWS_AS(cs::enqueue(stream, failing), cs::cuda_error);
}

TEST_CASE("ncclInProgress is not an error, and the buffers outlive work that NCCL enqueues later") {
  {
    const cs::stream stream;
    int* address = nullptr;
    cs::enqueue(
        stream, [&](cudaStream_t, int* values) { return address = values, ncclInProgress; },
        cs::device_buffer<int>(stream, 1, 0));
    fake::drain();
    CHECK(fake::blocks_of(cudaMemoryTypeDevice) == 1);
    cs::check(
        cudaLaunchHostFunc(stream.native(), [](void* at) { ++*static_cast<int*>(at); }, address));
    stream.synchronize();
    CHECK(fake::blocks_of(cudaMemoryTypeDevice) == 0);
    CHECK_THROWS_AS(cs::enqueue(stream, [](cudaStream_t) { return ncclInvalidUsage; }),
                    cs::library_error);
    CHECK_THROWS_AS(cs::enqueue(stream, [](cudaStream_t) { return 7; }), cs::library_error);
  }
  CHECK(all_released());
}

TEST_CASE("after ncclInProgress, on_host throws until the stream has been synchronized") {
  {
    const cs::stream stream;
    cs::pinned_buffer<int> result(1, 0);
    cs::enqueue(stream, [](cudaStream_t, int*) { return ncclInProgress; }, result);
    CHECK_REFUSED("sync its stream", result.on_host());
    stream.synchronize();
    CHECK(result.on_host()[0] == 0);
  }
  CHECK(all_released());
}

TEST_CASE("inside a deleter, an owner's destructor does what it does anywhere else") {
  {
    const cs::stream stream;
    cs::device_buffer<int> memory(stream, 1);
    int* const address = cs::unsafe::raw_pointer(memory);
    bool inner_deleted = false;
    bool deleted_in_time = false;
    auto inner = cs::borrow(address, 1, keep_alive_with([&] { inner_deleted = true; }));
    (void)cs::borrow(address, 1, keep_alive_with([&] {
                       inner = {};
                       deleted_in_time = inner_deleted;
                     }));
    CHECK(deleted_in_time);
  }
  CHECK(all_released());
}

TEST_CASE("synchronizing a stream waits for the deleters that a background thread has started") {
  {
    const cs::stream stream;
    std::atomic<int> begun = 0;
    std::atomic<int> ended = 0;
    for (int i = 0; i < 4; ++i) {
      cs::call_on_host(stream,
                       [slow = keep_alive_with([&] { ++begun, usleep(50'000), ++ended; })] {});
    }
    fake::drain();
    REQUIRE(eventually([&] { return begun > 0; }));
    stream.synchronize();
    CHECK(ended == 4);
  }
  CHECK(all_released());
}

TEST_CASE("on_host rethrows a host node's exception after its exec has been destroyed") {
  {
    const cs::stream stream;
    cs::pinned_buffer<int> loaded(1, 0);
    {
      cs::graph graph;
      graph.add_host({}, load, loaded);
      const cs::graph_exec exec = graph.instantiate();
      exec.launch(stream);
      stream.record().synchronize();
    }
    CHECK_THROWS_AS((void)loaded.on_host(), std::range_error);
  }
  CHECK(all_released());
}
