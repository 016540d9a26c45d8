// The host's use of pinned memory while the GPU has it, and the poison in new memory.
#include <cmath>

#include "race_helpers.hpp"

TEST_CASE_FIXTURE(two_streams, "a write through an old on_host span is reported by the next wait") {
  cs::pinned_buffer<int> pinned(8, 0, line_in("pinned"));
  const std::span<int> old = pinned.on_host();
  cs::copy(first, pinned.first(4), low(), line_in("upload"));
  SUBCASE("before the copy starts") {}
  SUBCASE("after the copy has happened to finish") { fake::run_all(); }
  old[3] = 1;
  const std::string said = REPORT_OF(first.synchronize());
  CHECK_SAYS(said, "a race with the host");
  CHECK_SAYS(said, "the copy at upload:7 still had bytes 0 to 15 of the buffer made at pinned:7");
  CHECK_NOTHROW(first.synchronize());
}

TEST_CASE_FIXTURE(two_streams, "a write to memory that a download will overwrite is reported") {
  cs::pinned_buffer<int> pinned(8, 0);
  const std::span<int> old = pinned.on_host();
  cs::copy(first, values, pinned);
  old[0] = 1;
  CHECK_RACE(pinned.on_host());
}

TEST_CASE_FIXTURE(two_streams, "an old span may write what the GPU does not have") {
  cs::pinned_buffer<int> pinned(8, 0);
  const std::span<int> old = pinned.on_host();
  cs::copy(first, pinned.first(4), low());
  SUBCASE("the other half") { old[4] = 1; }
  SUBCASE("after a stream's sync") { first.synchronize(), old[0] = 1; }
  SUBCASE("after an event's sync") { first.record().synchronize(), old[0] = 1; }
  SUBCASE("after the device's sync") { cs::check(cudaDeviceSynchronize()), old[0] = 1; }
  SUBCASE("after a raw sync") { cs::check(cudaStreamSynchronize(first.native())), old[0] = 1; }
  SUBCASE("after on_host") { pinned.on_host()[0] = 1; }
  SUBCASE("in a later callback") {
    cs::call_on_host(first, [old] { old[0] = 1; });
  }
  SUBCASE("and later work may write it too") { launch_increment(first, pinned); }
  CHECK_NOTHROW(first.synchronize());
  CHECK_NOTHROW((void)pinned.on_host());
}

TEST_CASE_FIXTURE(two_streams, "the GPU cannot be given a buffer inside with_host") {
  cs::pinned_buffer<int> pinned(8, 0);
  const cs::graph_exec exec =
      cs::capture(first, [&](cs::recorder& rec) { launch_increment(rec, pinned); }).instantiate();
  exec.launch(first);
  pinned.with_host([&](std::span<int> elements) {
    CHECK(elements[0] == 1);
    CHECK_REFUSED("with_host is using the buffer", cs::copy(first, pinned, values));
    CHECK_REFUSED("with_host is using the buffer", reads(second, pinned.last(1)));
    CHECK_REFUSED("with_host is using the buffer", exec.launch(first));
    writes(first, values);
    elements[0] = 5;
  });
  exec.launch(first);
  CHECK(pinned.with_host([](std::span<int> elements) { return elements[0]; }) == 6);
}

TEST_CASE_FIXTURE(two_streams, "new memory is poisoned, even when it is reused") {
  for (int round = 0; round < 2; ++round) {
    cs::pinned_buffer<int> pinned(3);
    CHECK(std::ranges::count(pinned.on_host(), 0x7FFF7FFF) == 3);
    std::ranges::fill(pinned.on_host(), 0);
  }
  const cs::pinned_buffer<float> floats(1);
  CHECK(std::isnan(floats.on_host()[0]));

  CHECK(cs::to_host(second, cs::device_buffer<int>(first, 3)) == std::vector(3, 0x7FFF7FFF));
  CHECK(std::isnan(cs::to_host(second, cs::device_buffer<double>(first, 1))[0]));
  CHECK(cs::to_host(second, cs::device_buffer<unsigned char>(first, 6)) ==
        std::vector<unsigned char>{0xFF, 0x7F, 0xFF, 0xFF, 0xFF, 0x7F});
}
