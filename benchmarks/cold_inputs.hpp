// Keeps a benchmark's inputs out of L2, as a model's weights are.
#pragma once

#include <algorithm>
#include <cudasafe/graph.hpp>
#include <cudasafe/layout.hpp>
#include <cudasafe/runtime/timed_event.hpp>
#include <memory>

#include "data.hpp"

namespace bench {

/// A random tensor, with a copy for each call of a sample.
template <cs::element T, std::size_t Rank>
class cold_input {
 public:
  cold_input(cs::stream_ref stream, const cs::coords<Rank>& shape, int calls, unsigned seed)
      : shape_(shape) {
    copies_.reserve(static_cast<std::size_t>(calls));
    for (int i = 0; i < calls; ++i)
      copies_.push_back(random_buffer<T>(stream, cs::index_space(shape).size(), seed));
  }

  [[nodiscard]] cs::device_mdspan<T, cs::dims<Rank>> next() {
    return cs::as_mdspan(rotate(), shape_);
  }
  [[nodiscard]] const T* next_pointer() { return cs::unsafe::raw_pointer(rotate()); }

 private:
  cs::device_buffer<T>& rotate() { return copies_[used_++ % copies_.size()]; }

  cs::coords<Rank> shape_;
  std::vector<cs::device_buffer<T>> copies_;
  std::size_t used_ = 0;
};

/// The number of calls that fill a sample of about 2 ms.
inline int calls_for(double flop) { return static_cast<int>(std::clamp(1.4e12 / flop, 2.0, 24.0)); }

// The values are zero, so this only reads, and leaves no dirty lines for the timed work to write
// back.
template <int = 0>
__global__ void read_through(cs::device_span<uint4> values) {
  for (const cs::index64 i : cs::grid_stride(values.size())) {
    if (values[i].x != 0) values[i].y = 0;
  }
}

/// A function for `comparison::evict`.
inline std::function<void()> l2_evictor(cs::stream_ref stream) {
  const auto values = std::make_shared<cs::device_buffer<uint4>>(stream, (192 << 20) / 16, uint4{});
  return [=] { cs::launch(stream, cs::occupy(), read_through<>, *values); };
}

/// Times one of `calls` calls in a graph, once and with an empty L2. That is enough to choose among
/// ways to do the same work.
inline double replayed_microseconds(cs::stream_ref stream, int calls,
                                    const std::function<void()>& run) {
  const std::function<void()> evict = l2_evictor(stream);
  const cs::graph graph = cs::capture(stream, [&](cs::recorder& /*recorder*/) {
    for (int i = 0; i < calls; ++i) run();
  });
  cs::graph_exec exec = graph.instantiate();
  cs::timed_event start;
  cs::timed_event stop;
  exec.launch(stream);
  evict();
  stream.record(start);
  exec.launch(stream);
  stream.record(stop);
  stream.synchronize();
  return std::chrono::duration<double, std::micro>(cs::elapsed(start, stop)).count() / calls;
}

}  // namespace bench
