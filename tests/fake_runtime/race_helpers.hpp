// Helpers for the tests that are built with CUDASAFE_SANITIZE.
#pragma once

#include "helpers.hpp"

inline void read_span(cs::device_span<const int> /*values*/) {}
inline void write_span(cs::device_span<int> /*values*/) {}

// A line that a report can be searched for.
inline cs::source_line line_in(const char* file) { return {{}, file, 7}; }

// Launches a kernel of any signature.
template <class Kernel, class... Arguments>
void launch_one(cs::stream_ref stream, cs::source_line where, Kernel kernel,
                Arguments&&... arguments) {
  cs::launch({stream, where}, cs::cover(1), fake::declare_kernel(kernel), arguments...);
}

inline void reads(cs::stream_ref stream, cs::device_span<const int> values,
                  cs::source_line where = {}) {
  launch_one(stream, where, read_span, values);
}

inline void writes(cs::stream_ref stream, cs::device_span<int> values, cs::source_line where = {}) {
  launch_one(stream, where, write_span, values);
}

#define REPORT_OF(...) message_of<cs::sanitizer_error>([&] { (void)(__VA_ARGS__); })
#define CHECK_RACE(...) CHECK_SAYS(REPORT_OF(__VA_ARGS__), "cudasafe: a race")

// Two streams, and a buffer whose initialization has finished.
struct two_streams {
  two_streams() { first.synchronize(); }
  two_streams(const two_streams&) = delete;
  two_streams& operator=(const two_streams&) = delete;
  ~two_streams() { fake::drain(); }

  cs::device_span<int> low() { return values.first(4); }
  cs::device_span<int> high() { return values.last(4); }

  cs::stream first{line_in("first_stream")};
  cs::stream second{line_in("second_stream")};
  cs::device_buffer<int> values{first, 8, 0, line_in("buffer")};
};
