#include <atomic>
#include <cudasafe/runtime.hpp>
#include <memory>
#include <thread>

#include "support/gpu.hpp"

using namespace std::chrono_literals;

TEST_CASE("a device reports its properties") {
  const cs::device gpu = cs::device::current();
  const cudaDeviceProp raw = gpu.properties();
  CHECK(gpu.compute_capability() == 10 * raw.major + raw.minor);
  CHECK(gpu.multiprocessors() == raw.multiProcessorCount);
  CHECK(gpu.total_memory() == raw.totalGlobalMem);
  CHECK(gpu.free_memory() < gpu.total_memory());
  CHECK(cs::can_access_peer(gpu, gpu));
}

TEST_CASE("streams have their priority, and do not block on the default stream") {
  const cs::nvtx_range range("priorities");
  const cs::stream urgent(cs::priority::high);
  int priority = 0;
  unsigned flags = 0;
  cs::check(cudaStreamGetPriority(urgent.native(), &priority));
  cs::check(cudaStreamGetFlags(urgent.native(), &flags));
  CHECK(priority < 0);
  CHECK(flags == cudaStreamNonBlocking);
}

TEST_CASE("default streams work, also on a thread that has never used CUDA") {
  for (cudaStream_t handle : {cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread}) {
    std::vector<int> result;
    std::jthread([&] {
      cs::device_buffer<int> values(handle, 4, 1);
      cs::launch(handle, cs::cover(4), add<>, values, 2);
      result = cs::to_host(handle, values);
    }).join();
    CHECK(all_equal(result, 3));
  }
}

TEST_CASE("wait orders streams, and events time them" * UNSANITIZED) {
  const cs::stream first;
  const cs::stream second;
  const cs::stream third;
  cs::device_buffer<int> values(first, 4, 0);
  cs::timed_event start;
  cs::timed_event stop;
  first.record(start);
  start.synchronize();
  stall held(first);
  cs::fill(first, values, 5);
  first.record(stop);
  second.wait(stop);
  cs::launch(second, cs::cover(4), add<>, values, 1);
  third.wait(second);
  std::this_thread::sleep_for(20ms);
  CHECK_FALSE(stop.query());
  CHECK_FALSE(third.query());
  held.release();
  CHECK(all_equal(cs::to_host(third, values), 6));
  CHECK(cs::elapsed(start, stop) >= 19ms);
  CHECK(third.query());
}

TEST_CASE("synchronize returns only after the stream's work has finished") {
  const cs::stream stream;
  cs::device_buffer<int> values(stream, 4, 1);
  cs::pinned_buffer<int> pinned(1, 0);
  std::atomic<bool> finished = false;
  cs::call_on_host(stream, [](std::span<int> out) { out[0] = 7; }, pinned);
  cs::call_on_host(stream, [&] {
    std::this_thread::sleep_for(20ms);
    finished = true;
  });
  cs::launch(stream, cs::cover(values.size()), add<>, values, 1);
  stream.synchronize();
  CHECK(finished);
  CHECK(stream.query());
  CHECK(pinned.on_host()[0] == 7);
  CHECK(all_equal(cs::to_host(stream, values), 2));
}

TEST_CASE("sync and done do what synchronize and query do" * UNSANITIZED) {
  const cs::stream stream;
  stall held(stream);
  const cs::event point = stream.record();
  CHECK_FALSE(stream.done());
  CHECK_FALSE(point.done());
  held.release();
  point.sync();
  CHECK(point.done());

  cs::call_on_host(stream, [] { throw std::range_error("from the callback"); });
  CHECK_THROWS_WITH_AS(stream.sync(), "from the callback", std::range_error);
  CHECK(stream.done());
}

TEST_CASE("a callback gets its buffers in stream order") {
  const cs::stream stream;
  cs::pinned_buffer<int> pinned(3, 1);
  cs::launch(stream, cs::cover(3), add<>, pinned, 1);
  cs::call_on_host(
      stream, [factor = std::make_unique<int>(10)](std::span<int> values) { values[2] *= *factor; },
      pinned);
  CHECK(pinned.on_host()[2] == 20);
}

TEST_CASE("a callback's exception comes out of its own stream's next synchronize, once") {
  const cs::stream stream;
  const cs::stream other;
  cs::call_on_host(stream, [] { throw std::range_error("from the callback"); });
  stream.record().synchronize();
  other.synchronize();
  CHECK_THROWS_WITH_AS(stream.synchronize(), "from the callback", std::range_error);
  stream.synchronize();

  cs::call_on_host(stream, [] { const cs::pinned_buffer<int> forbidden(1); });
  CHECK_SAYS(message_of<cs::usage_error>([&] { stream.synchronize(); }),
             "a host callback cannot use CUDA");
}

// NOLINTBEGIN(bugprone-use-after-move)
TEST_CASE("moved-from streams and events are refused") {
  cs::stream stream;
  cs::event point;
  const cs::stream stream_now = std::move(stream);
  const cs::event point_now = std::move(point);
  CHECK_REFUSED("moved from", stream.synchronize());
  CHECK_REFUSED("moved from", cs::device_buffer<int>(stream, 1));
  CHECK_REFUSED("moved from", stream_now.wait(stream));
  CHECK_REFUSED("moved from", stream_now.wait(point));
  CHECK(point_now.query());
}
// NOLINTEND(bugprone-use-after-move)

// per_thread_test.cpp is linked in, and expects the other meaning.
TEST_CASE("a null handle is the legacy stream in this file") {
  const auto seen = [](cudaStream_t on) { CHECK(on == cudaStreamLegacy); };
  seen(cs::stream_ref(cudaStream_t{}).native());
  cs::enqueue(cudaStream_t{}, seen);
}
