// The one way that benchmarks are checked, timed and reported.
#pragma once

#include <cstdint>
#include <cudasafe/runtime/stream.hpp>
#include <functional>
#include <random>
#include <string>

namespace bench {

namespace cs = cudasafe;

/// Which clock times a case.
enum class clock : std::uint8_t {
  gpu,    ///< Events around the work.
  graph,  ///< The same, with each side's calls replayed as a graph, for kernels as short as a
          ///< launch.
  host,   ///< The calls alone. The GPU catches up between samples.
  wall,   ///< The calls, and the wait for their work.
};

/// Two ways to do the same work.
struct comparison {
  std::string name;  ///< "group/case"
  std::string baseline;
  std::string unit;
  double work = 0;  ///< One call's work, in `unit` times seconds. With 0, the unit is microseconds.
  clock timed_by = clock::gpu;
  int calls = 1;  ///< In each sample.
  int samples = 31;
  std::function<void()> ours;
  std::function<void()> theirs;
  std::function<bool()> check;  ///< Runs first, and says whether our result is right.
  std::function<void(bool ours)> prepare = {};  ///< If set, runs before each sample, untimed.
  std::function<void()> evict = {};  ///< If set, enqueues work that empties L2 before each sample.
};

/// A stream that cudasafe does not own.
struct raw_stream {
  raw_stream() { cs::check(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking)); }
  raw_stream(const raw_stream&) = delete;
  raw_stream& operator=(const raw_stream&) = delete;
  ~raw_stream() { cudaStreamDestroy(handle); }

  cudaStream_t handle = nullptr;
};

/// Whether the filter selects `name`, so that a group can skip its set-up.
bool wanted(const std::string& name);

/// The random numbers for one group's shapes, which depend only on `group` and on `--seed`.
std::mt19937 shape_generator(const std::string& group);

/// Checks the case, then times both sides in turn on `stream`, and reports the medians.
void compare(cs::stream_ref stream, const comparison& subject);

/// When a group runs.
enum class turn : std::uint8_t { any, last };

/// Registers a function that runs cases.
struct registered {
  explicit registered(void (*run)(cs::stream_ref stream), turn when = turn::any) noexcept;
};

}  // namespace bench
