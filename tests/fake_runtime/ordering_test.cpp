// Streams that are made with auto_order.
#include <atomic>
#include <cudasafe/ordering.hpp>

#include "random_work.hpp"

namespace {

struct ordered_streams {
  const cs::stream first{cs::auto_order};
  const cs::stream second{cs::auto_order};
  const cs::stream third{cs::auto_order};

  [[nodiscard]] cs::stream_ref at(std::size_t number) const {
    return number % 3 == 0 ? first : (number % 3 == 1 ? second : third);
  }
};

template <class Action>
auto waits_in(Action action) {
  return std::ranges::count(calls_of(action), "cudaStreamWaitEvent");
}

void triple(int* values, long count) {
  for (long i = 0; i < count; ++i) values[i] *= 3;
}

void launch_triple(cs::stream_ref stream, cs::device_span<int> values) {
  cs::launch(stream, cs::cover(1), triple, values, values.size());
}

// The stand-in's device memory is host memory, so this sees what has run without waiting.
int peek(cs::device_span<int> values) {
  const std::scoped_lock lock(fake::state().mutex);
  return *cs::unsafe::raw_pointer(values);
}

bool runs_in_program_order(unsigned seed) {
  using random_work::work;
  random_work::dice roll(seed);
  const ordered_streams streams;
  random_work::buffers memory;
  random_work::host_buffers expected(2, std::vector(random_work::words, seed));
  for (int i = 0; i < 2; ++i) memory.emplace_back(streams.at(i), random_work::words, seed);
  fake::state().newest_nodes_first = roll.one_in(2);

  std::vector<work> recorded;
  const cs::graph_exec exec =
      cs::capture(streams.first, [&](cs::recorder& rec) {
        streams.second.wait(rec);
        streams.third.wait(rec);
        for (int i = roll.between(1, 8); i > 0; --i)
          recorded.emplace_back(roll, 2).enqueue(streams.at(roll.below(3)), memory);
      }).instantiate();
  for (int step = 0; step < 60; ++step) {
    const cs::stream_ref stream = streams.at(roll.below(3));
    const int choice = roll.below(20);
    if (choice == 0) {
      stream.synchronize();
    } else if (choice == 1) {
      exec.launch(stream);
      for (const work& each : recorded) each.run_on_host(expected);
    } else if (choice < 5) {
      for (int i = roll.below(8); i > 0; --i) fake::run_one(roll.below(6));
    } else {
      const work next(roll, 2);
      next.enqueue(stream, memory);
      next.run_on_host(expected);
    }
  }
  while (roll.below(40) > 0) fake::run_one(roll.below(6));
  const bool same = cs::to_host(streams.at(roll.below(3)), memory[0]) == expected[0] &&
                    cs::to_host(streams.at(roll.below(3)), memory[1]) == expected[1];
  fake::drain();
  fake::state().newest_nodes_first = false;
  return same;
}

}  // namespace

TEST_CASE("random programs on ordered streams give the result of program order" * ONE_THREAD) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    CHECK(runs_in_program_order(seed));
  }
  CHECK(all_released());
}

TEST_CASE_FIXTURE(ordered_streams, "ordered streams wait only where work conflicts") {
  random_work::dice roll(1);
  int conflicts = 0;
  constexpr int pairs = 300;
  for (int round = 0; round < pairs; ++round) {
    CAPTURE(round);
    random_work::buffers memory;
    memory.emplace_back(first, random_work::words, 0U);
    first.synchronize();
    const random_work::work earlier(roll, 1);
    const random_work::work later(roll, 1);
    bool conflict = false;
    for (const auto& one : earlier.accesses()) {
      for (const auto& other : later.accesses()) conflict = conflict || one.conflicts_with(other);
    }
    earlier.enqueue(first, memory);
    CHECK(waits_in([&] { later.enqueue(second, memory); }) == (conflict ? 1 : 0));
    conflicts += conflict ? 1 : 0;
    second.synchronize();
  }
  CHECK(conflicts > pairs / 10);
  CHECK(conflicts < pairs - pairs / 10);
  CHECK(all_released());
}

TEST_CASE_FIXTURE(ordered_streams, "a wait is for the conflicting work, and not for later work") {
  {
    cs::device_buffer<int> values(first, 2, 0);
    launch_increment(first, values.first(1));
    launch_increment(first, values.last(1));
    launch_triple(second, values.first(1));
    second.synchronize();
    CHECK(peek(values.first(1)) == 3);
    CHECK(peek(values.last(1)) == 0);
  }
  CHECK(all_released());
}

TEST_CASE_FIXTURE(ordered_streams, "more slices than are remembered exactly stay in order") {
  {
    cs::device_buffer<int> values(first, 700, 0);
    for (std::size_t i = 0; i < 700; ++i) launch_increment(at(i % 2), values.subspan(i, 1));
    // A stream that is waited for at once shows a missing wait before anything else can run.
    for (const std::size_t i : {0, 1, 350, 351, 699}) {
      launch_triple(third, values.subspan(i, 1));
      third.synchronize();
      CHECK(peek(values.subspan(i, 1)) == 3);
    }
    for (std::size_t i = 0; i < 700; ++i) launch_increment(at(i), values.subspan(i, 1));
    launch_triple(second, values);
    const std::vector<int> result = cs::to_host(first, values);
    CHECK(std::ranges::count(result, 6) == 695);
    CHECK(std::ranges::count(result, 12) == 5);
  }
  CHECK(all_released());
}

// The stand-in runs one kernel at a time, so each thread checks that its work ran after all that
// had been enqueued before.
TEST_CASE("threads add into one buffer from ordered streams of their own") {
  constexpr int threads = 4;
  constexpr int rounds = 200;
  {
    const cs::stream stream(cs::auto_order);
    cs::device_buffer<int> total(stream, 1, 0);
    std::atomic<int> enqueued = 0;
    std::atomic<int> wrong = 0;
    std::vector<std::jthread> workers(threads);
    for (std::jthread& each : workers) {
      each = std::jthread([&] {
        const cs::stream own(cs::auto_order);
        for (int round = 0; round < rounds; ++round) {
          const int earlier = enqueued;
          launch_increment(own, total);
          ++enqueued;
          if (round % 8 != 0) continue;
          own.synchronize();
          if (peek(total) <= earlier) ++wrong;
        }
      });
    }
    workers.clear();
    CHECK(wrong == 0);
    CHECK(cs::to_host(stream, total)[0] == threads * rounds);
  }
  CHECK(all_released());
}

TEST_CASE_FIXTURE(ordered_streams, "a plain stream makes one call for each piece of work") {
  {
    const cs::stream plain;
    cs::device_buffer<int> values(plain, 2, 0);
    const auto use = [&] {
      launch_increment(plain, values);
      cs::fill(plain, values, 0x01020304);
      cs::copy(plain, values.first(1), values.last(1));
    };
    use();
    launch_increment(first, values);
    CHECK(calls_of(use) == std::vector<std::string>{"launch", "set_words", "cudaMemcpyAsync"});
    CHECK(waits_in([&] { launch_increment(first, values); }) == 0);
  }
  CHECK(all_released());
}

TEST_CASE_FIXTURE(ordered_streams, "ordered streams in one capture get edges where they conflict") {
  {
    cs::device_buffer<int> values(first, 2, 0);
    const auto dependencies_of_last = [](const cs::graph& graph) {
      return reinterpret_cast<fake::graph*>(graph.native())->nodes.back().dependencies;
    };
    const auto record = [&](cs::device_span<int> tripled) {
      return cs::capture(first, [&](cs::recorder& rec) {
        second.wait(rec);
        launch_increment(first, values.first(1));
        launch_increment(first, values.last(1));
        launch_triple(second, tripled);
      });
    };
    CHECK(dependencies_of_last(record(values.first(0))).empty());
    const cs::graph graph = record(values.first(1));
    CHECK(dependencies_of_last(graph) == std::vector<std::size_t>{0});
    fake::state().newest_nodes_first = true;
    graph.instantiate().launch(third);
    CHECK(cs::to_host(second, values) == std::vector{3, 1});
    fake::state().newest_nodes_first = false;
  }
  CHECK(all_released());
}
