// When buffers, streams and callbacks are released.
#include <memory>

#include "helpers.hpp"

using buffer = cs::device_buffer<int>;

TEST_CASE("a buffer that two streams use is freed after both, and its destructor does not wait") {
  {
    const cs::stream first;
    const cs::stream second;
    std::optional<buffer> values(std::in_place, first, 8, 0);
    launch_increment(second, *values);
    const auto calls = calls_of([&] { values.reset(); });
    CHECK_FALSE(has(calls, "cudaEventSynchronize"));
    CHECK_FALSE(has(calls, "cudaStreamSynchronize"));
    first.synchronize();
    CHECK(first.query());
    CHECK(fake::blocks_of(cudaMemoryTypeDevice) == 1);
    second.synchronize();
    CHECK(fake::blocks_of(cudaMemoryTypeDevice) == 0);
  }
  CHECK(all_released());
}

TEST_CASE("a launch on an owned stream records no event, and queries nothing but the context") {
  {
    const cs::stream stream;
    buffer values(stream, 8, 0);
    launch_increment(stream, values);
    const auto calls = calls_of([&] { launch_increment(stream, values); });
    CHECK(calls == std::vector<std::string>{"launch"});
  }
  CHECK(all_released());
}

TEST_CASE("a buffer outlives its stream, and a foreign stream is never touched again") {
  std::optional<buffer> values;
  {
    const cs::stream owned;
    const raw_stream foreign;
    values.emplace(owned, 8, 0);
    launch_increment(owned, *values);
    launch_increment(foreign.handle, *values);
  }
  values.reset();
  CHECK(fake::blocks_of(cudaMemoryTypeDevice) == 1);
  CHECK(all_released());
}

TEST_CASE("a stream_ref to a destroyed stream is refused, even when its timeline is reused") {
  std::optional<cs::stream> stream(std::in_place);
  const cs::stream_ref stale = *stream;
  stream.emplace();
  CHECK_REFUSED("stream has been destroyed", stale.synchronize());
}

TEST_CASE("a view stays stale through a million reuses of its slot" * ONE_THREAD) {
  const cs::stream stream;
  std::optional<cs::pinned_buffer<int>> owner(std::in_place, 1);
  const cs::device_span<int> stale = owner->view();
  const cs::detail::token key = cs::detail::access::inside(stale).key;
  owner.reset();
  bool revived = false;
  for (unsigned i = 0; i < cs::detail::token::last_generation + 2; ++i) {
    revived = revived || cs::detail::owner<>::make().key() == key;
  }
  CHECK_FALSE(revived);
  CHECK_REFUSED("owner has been destroyed", launch_increment(stream, stale));
  CHECK(all_released());
}

TEST_CASE("allocation waits for pending releases before it gives up") {
  {
    const cs::stream first;
    const cs::stream second;
    constexpr cs::index64 most = fake::device_bytes / sizeof(int) * 3 / 4;
    {
      buffer hog(first, most);
      launch_increment(first, hog.subspan(0, 1));
      launch_increment(second, hog.subspan(0, 1));
    }
    const buffer again(first, most);
    const std::string message =
        message_of<cs::out_of_memory>([&] { const buffer extra(first, most); });
    CHECK_SAYS(message, "bytes asked 786432, bytes free 262144");
    CHECK(cudaPeekAtLastError() == cudaSuccess);
  }
  CHECK(all_released());
}

TEST_CASE(
    "pinned memory is never freed by a destructor or a launch, and is reused only when idle") {
  {
    const cs::stream stream;
    std::optional<cs::pinned_buffer<int>> staging(std::in_place, 100, 0);
    const int* address = staging->on_host().data();
    CHECK_FALSE(has(calls_of([&] {
                      launch_increment(stream, *staging);
                      staging.reset();
                    }),
                    "cudaFreeHost"));
    const cs::pinned_buffer<int> while_busy(100);
    CHECK(while_busy.on_host().data() != address);
    stream.synchronize();
    const cs::pinned_buffer<int> afterwards(100);
    CHECK(afterwards.on_host().data() == address);
  }
  CHECK(all_released());
}

TEST_CASE("on_host waits for the buffer's work, and for no later work") {
  {
    const cs::stream stream;
    cs::pinned_buffer<int> early(1, 0);
    cs::pinned_buffer<int> late(1, 0);
    const int* unwaited = late.on_host().data();
    launch_increment(stream, early);
    launch_increment(stream, late);
    CHECK(early.on_host()[0] == 1);
    CHECK(*unwaited == 0);
  }
  CHECK(all_released());
}

TEST_CASE("a callback may destroy owners, and its closure lives until it has run") {
  {
    const cs::stream stream;
    const auto witness = std::make_shared<int>(0);
    cs::call_on_host(stream,
                     [witness, owned = std::optional<buffer>(std::in_place, stream, 4)]() mutable {
                       owned.reset();
                       ++*witness;
                     });
    CHECK(witness.use_count() == 2);
    stream.synchronize();
    CHECK(*witness == 1);
    CHECK(witness.use_count() == 1);
  }
  CHECK(all_released());
}

TEST_CASE("many foreign streams share a bounded number of events") {
  {
    const cs::stream stream;
    buffer values(stream, 1, 0);
    int before = 0;
    for (int i = 0; i < 2500; ++i) {
      // By now, every timeline that earlier test cases left behind has been reused.
      if (i == 1500) before = live_events();
      const raw_stream foreign;
      launch_increment(foreign.handle, values);
      fake::drain();
    }
    CHECK(live_events() - before < 50);
    CHECK(cs::to_host(stream, values)[0] == 2500);
  }
  CHECK(all_released());
}

TEST_CASE("keep-alives do not pile up in a program that only borrows and launches") {
  {
    const raw_stream foreign;
    buffer memory(foreign.handle, 4, 0);
    const auto tensor = std::make_shared<int*>(cs::unsafe::raw_pointer(memory));
    for (int i = 0; i < 100; ++i) {
      std::shared_ptr<int*> share = tensor;
      buffer borrowed = cs::borrow(*share, 4, std::move(share));  // NOLINT(bugprone-use-after-move)
      launch_increment(foreign.handle, borrowed);
      borrowed = {};
      fake::drain();
    }
    CHECK(tensor.use_count() == 2);
  }
  CHECK(all_released());
}

TEST_CASE("a stream destroys its own handle, even if its stream_ref base was reassigned") {
  const cs::stream kept;
  const int before = fake::live_streams();
  {
    cs::stream passing;
    static_cast<cs::stream_ref&>(passing) = kept;
  }
  kept.synchronize();
  CHECK(fake::live_streams() == before);
}

TEST_CASE("sync and done are other names for synchronize and query") {
  {
    const cs::stream stream;
    buffer values(stream, 1, 0);
    launch_increment(stream, values);
    const cs::event point = stream.record();
    launch_increment(stream, values);
    CHECK_FALSE(point.done());
    point.sync();
    CHECK(point.done());
    CHECK_FALSE(stream.done());
    stream.sync();
    CHECK(stream.done());
  }
  CHECK(all_released());
}
