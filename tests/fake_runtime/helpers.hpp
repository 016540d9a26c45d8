// Helpers for the tests that run against the stand-in runtime.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cudasafe/graph.hpp>
#include <cudasafe/memory.hpp>
#include <optional>
#include <thread>

#include "fake.hpp"
#include "support/check.hpp"

// Marks a slow test case that starts no thread. The ThreadSanitizer run skips it.
#define ONE_THREAD doctest::test_suite("one_thread")

inline void increment(int* values, long count) {
  for (long i = 0; i < count; ++i) ++values[i];
}

inline void launch_increment(cs::stream_ref stream, cs::device_span<int> values,
                             cs::source_line where = {}) {
  cs::launch({stream, where}, cs::cover(1), increment, values, values.size());
}

// Runs all queued work, and returns whether every allocation, graph and exec has been released.
inline bool all_released() {
  fake::drain();
  cs::trim_host_pool();
  fake::drain();
  const std::scoped_lock lock(fake::state().mutex);
  return fake::state().blocks.empty() && fake::state().graphs == 0 && fake::state().execs == 0 &&
         fake::state().handles == 0;
}

// A stream that the library does not own.
struct raw_stream {
  raw_stream() { cs::check(cudaStreamCreateWithPriority(&handle, 0, 0)); }
  raw_stream(const raw_stream&) = delete;
  raw_stream& operator=(const raw_stream&) = delete;
  ~raw_stream() {
    const std::scoped_lock lock(fake::state().mutex);
    fake::as_stream(handle).destroyed = true;
  }

  cudaStream_t handle = nullptr;
};

// Returns the names of the CUDA functions that `action` calls.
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

inline int live_events() {
  const std::scoped_lock lock(fake::state().mutex);
  return fake::state().events;
}

// From now on every call fails with `status`, and queued work never runs.
inline void fail_all_calls(cudaError_t status) {
  const std::scoped_lock lock(fake::state().mutex);
  fake::state().sticky = status;
}

// Returns a keep-alive that calls `deleter` when it is destroyed.
template <class Deleter>
std::shared_ptr<void> keep_alive_with(Deleter deleter) {
  return std::shared_ptr<void>(nullptr, [deleter](void*) mutable { deleter(); });
}

// Runs `action` in a copy of this process, which has no background threads, and returns its result.
template <class Action>
int in_new_process(Action action) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) std::exit(action());
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}
