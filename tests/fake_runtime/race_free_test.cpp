// Correct programs, in which the sanitizer must throw nothing, and the memory that it needs.
#include <atomic>

#include "race_helpers.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): AddressSanitizer's, for which GCC 12 has no header
extern "C" std::size_t __sanitizer_get_current_allocated_bytes();

TEST_CASE_FIXTURE(two_streams, "disjoint slices and readers do not race") {
  writes(first, low());
  writes(second, high());
  writes(second, values.first(0));
  fake::drain();
  reads(first, values);
  reads(second, values);
  CHECK_RACE(writes(second, high()));
}

TEST_CASE_FIXTURE(two_streams, "every kind of wait orders work, and luck does not") {
  const cs::stream third;
  cs::event point;
  const std::function<void()> waits[] = {[&] { second.wait(first); },
                                         [&] { second.wait(first.record()); },
                                         [&] { third.wait(first), second.wait(third); },
                                         [&] { third.wait(first), third.synchronize(); },
                                         [&] { first.record(point), point.synchronize(); },
                                         [&] {
                                           first.record(point);
                                           REQUIRE(point.query());
                                         },
                                         [&] { first.synchronize(); },
                                         [&] { REQUIRE(first.query()); },
                                         [&] { (void)cs::to_host(first, values); },
                                         [&] { cs::check(cudaDeviceSynchronize()); },
                                         [&] {
                                           const cs::device_buffer<int> fresh(first, 1, 0);
                                           reads(second, fresh);
                                         }};
  for (const std::function<void()>& wait : waits) {
    CAPTURE(&wait - waits);
    writes(first, values);
    fake::run_all();
    CHECK_RACE(writes(second, values));
    wait();
    CHECK_NOTHROW(writes(second, values));
    first.wait(second);
  }
}

TEST_CASE_FIXTURE(two_streams, "on_host can be the only wait") {
  cs::pinned_buffer<int> pinned(8);
  writes(first, values);
  cs::copy(first, values, pinned);
  SUBCASE("for running work") {}
  SUBCASE("for work that has finished") { fake::run_all(); }
  (void)pinned.on_host();
  CHECK_NOTHROW(writes(second, values));
}

TEST_CASE_FIXTURE(two_streams, "borrowed memory races only with the same bytes") {
  cs::device_buffer<int> other(first, 8, 0);
  first.synchronize();
  int* const address = cs::unsafe::raw_pointer(values);
  writes(first, cs::borrow(address, 4));
  writes(second, cs::borrow(address + 4, 4));
  writes(second, cs::borrow(cs::unsafe::raw_pointer(other), 8));
  CHECK_SAYS(REPORT_OF(writes(second, cs::borrow(address + 3, 2))), "4 bytes of borrowed memory");
  // Once its work has ended, the memory may belong to another allocation.
  fake::run_all();
  CHECK_NOTHROW(writes(second, cs::borrow(address, 4)));
}

TEST_CASE_FIXTURE(two_streams, "raw calls may order the streams whose handles the program has") {
  const raw_stream one;
  const raw_stream other;
  cudaEvent_t point = nullptr;
  cs::check(cudaEventCreateWithFlags(&point, cudaEventDisableTiming));
  const auto raw_wait = [&](cudaStream_t earlier, cudaStream_t later) {
    cs::check(cudaEventRecord(point, earlier));
    cs::check(cudaStreamWaitEvent(later, point, 0));
  };
  SUBCASE("foreign streams") {
    writes(one.handle, values);
    raw_wait(one.handle, other.handle);
    CHECK_NOTHROW(writes(other.handle, values));
    CHECK_SAYS(REPORT_OF(writes(first, values)), "the foreign stream used at");
  }
  SUBCASE("native handles") {
    writes(first, values);
    raw_wait(first.native(), second.native());
    CHECK_NOTHROW(writes(second, values));
  }
  SUBCASE("a raw wait between two of the library's") {
    writes(first, values);
    cs::stream_ref(one.handle).wait(first);
    raw_wait(one.handle, other.handle);
    second.wait(other.handle);
    CHECK_NOTHROW(writes(second, values));
  }
  SUBCASE("a native event") {
    writes(first, values);
    const cs::event written = first.record();
    cs::check(cudaStreamWaitEvent(one.handle, written.native(), 0));
    CHECK_NOTHROW(writes(one.handle, values));
  }
  SUBCASE("a raw wait of the host's") {
    writes(first, values);
    cs::check(cudaStreamSynchronize(first.native()));
    CHECK_NOTHROW(writes(second, values));
  }
  fake::drain();
  cs::check(cudaEventDestroy(point));
}

TEST_CASE_FIXTURE(two_streams, "hundreds of interleaved slices do not race") {
  cs::device_buffer<int> many(first, 1000, 0);
  for (int pass = 0; pass < 2; ++pass) {
    for (cs::index64 i = 0; i < many.size(); ++i)
      writes(i % 2 == 0 ? first : second, many.subspan(i, 1));
  }
  CHECK_RACE(writes(first, many.last(1)));
  first.wait(second);
  CHECK_NOTHROW(writes(first, many));
}

TEST_CASE_FIXTURE(two_streams, "host threads share a buffer without a report") {
  constexpr int rounds = 200;
  std::atomic<int> reports = 0;
  std::mutex turn;
  const auto worker = [&](cs::index64 own) {
    const cs::stream stream;
    for (int round = 0; round < rounds; ++round) {
      launch_increment(stream, values.subspan(own, 1));
      reads(stream, values.subspan(6, 1));
      const std::scoped_lock lock(turn);
      launch_increment(stream, values.last(1));
      if (round % 2 == 0) stream.synchronize();
      if (round % 2 == 1) cs::check(cudaDeviceSynchronize());
    }
  };
  std::vector<std::jthread> workers(4);
  for (cs::index64 own = 0; std::jthread& each : workers) {
    each = std::jthread([&, own] {
      if (REPORT_OF(worker(own)) != "nothing was thrown") ++reports;
    });
    ++own;
  }
  workers.clear();
  CHECK(reports == 0);
  CHECK(cs::to_host(first, values) ==
        std::vector{rounds, rounds, rounds, rounds, 0, 0, 0, 4 * rounds});
}

TEST_CASE_FIXTURE(two_streams, "the sanitizer's memory does not grow with the work") {
  cs::device_buffer<int> many(first, 100'000, 0);
  cs::index64 done = 0;
  // The host never waits, so none of this work can be forgotten for having finished.
  const auto bytes_after = [&](int operations) {
    for (; done < operations; ++done) {
      const bool is_new_slice = done % 16 < 2;
      cs::fill(done % 2 == 0 ? first : second,
               is_new_slice ? many.subspan(done, 1) : values.subspan(done % 8, 1), 0);
      if (done % 100 == 99) fake::run_all();
    }
    return __sanitizer_get_current_allocated_bytes();
  };
  const std::size_t early = bytes_after(10'000);
  CHECK(bytes_after(100'000) < early + 100'000);
}
