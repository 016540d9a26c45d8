#pragma once

#include <algorithm>
#include <cudasafe/graph.hpp>
#include <cudasafe/memory.hpp>
#include <optional>

#include "fake.hpp"
#include "support/check.hpp"

inline void increment(int* values, long count) {
  for (long i = 0; i < count; ++i) ++values[i];
}

inline void bump(cs::stream_ref stream, cs::device_span<int> values, cs::source_line where = {}) {
  cs::launch({stream, where}, cs::cover(1), increment, values, values.size());
}

// Whether nothing is left once all work has run.
inline bool all_released() {
  fake::drain();
  cs::trim_host_pool();
  fake::drain();
  return fake::state().blocks.empty() && fake::state().graphs == 0 && fake::state().execs == 0;
}

// A stream that the library does not own.
struct raw_stream {
  raw_stream() { cs::check(cudaStreamCreateWithPriority(&handle, 0, 0)); }
  raw_stream(const raw_stream&) = delete;
  raw_stream& operator=(const raw_stream&) = delete;
  ~raw_stream() { fake::live(handle).destroyed = true; }

  cudaStream_t handle = nullptr;
};

// The calls that `action` makes.
template <class Action>
std::vector<std::string> calls_of(Action action) {
  fake::state().logging = true;
  action();
  fake::state().logging = false;
  return std::exchange(fake::state().calls, {});
}

inline bool has(const std::vector<std::string>& calls, const char* name) {
  return std::ranges::count(calls, name) > 0;
}
