// Several host threads that use the library at once.
#include <atomic>
#include <thread>

#include "helpers.hpp"

TEST_CASE("threads share a buffer and a stream, while others capture and destroy") {
  constexpr int threads = 4;
  constexpr int rounds = 200;
  {
    const cs::stream shared_stream;
    cs::device_buffer<int> shared(shared_stream, 1, 0);
    std::atomic<int> wrong = 0;
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (int t = 0; t < threads; ++t) {
      workers.emplace_back([&] {
        for (int round = 0; round < rounds; ++round) {
          const cs::stream own;
          const raw_stream foreign;
          launch_increment(shared_stream, shared);
          launch_increment(foreign.handle, shared);
          cs::device_buffer<int> values(shared_stream, 2, round);
          cs::pinned_buffer<int> result(2);
          cs::capture(own,
                      [&](cs::recorder& rec) {
                        launch_increment(rec, values);
                        cs::copy(rec, values, result);
                      })
              .instantiate()
              .launch(own);
          if (result.on_host()[1] != round + 1) ++wrong;
          if (round % 16 == 0) shared_stream.synchronize();
        }
      });
    }
    workers.clear();
    fake::drain();
    CHECK(wrong == 0);
    CHECK(cs::to_host(shared_stream, shared)[0] == 2 * threads * rounds);
  }
  CHECK(all_released());
}

TEST_CASE("a launch that races with a buffer's destructor is refused, or keeps the buffer alive") {
  {
    const cs::stream stream;
    for (int round = 0; round < 200; ++round) {
      std::optional<cs::device_buffer<int>> values(std::in_place, stream, 1, 0);
      const cs::device_span<int> view = *values;
      const std::jthread destroyer([&] { values.reset(); });
      const cs::stream other;
      CHECK_REFUSED("owner has been destroyed", [&] {
        for (;; std::this_thread::yield()) launch_increment(other, view);
      }());
    }
  }
  CHECK(all_released());
}
