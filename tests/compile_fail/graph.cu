// Graphs and captures.
#include <cudasafe/graph.hpp>
#include <cudasafe/memory.hpp>

namespace cs = cudasafe;

__global__ void scale(cs::device_span<float> /*values*/, float /*factor*/) {}

void building(cs::stream_ref stream, cs::graph& graph, cs::graph_exec& exec,
              cs::device_buffer<float>& x) {
#ifdef MISTAKE_not_instantiated  // expect: must be instantiated
  graph.launch(stream);
#else
  graph.instantiate().launch(stream);
#endif

#ifdef MISTAKE_copy_graph  // expect: an owner cannot be copied
  const cs::graph other = graph;
#else
  const cs::graph other = graph.clone();
#endif

#ifdef MISTAKE_copy_exec  // expect: an owner cannot be copied
  const cs::graph_exec second = exec;
#else
  const cs::graph_exec second = other.instantiate();
#endif

  const auto kernel = graph.add_kernel({}, cs::cover(1), scale, x, 1.0f);
  [[maybe_unused]] const auto fill = graph.add_fill({}, x, 1.0f);
#ifdef MISTAKE_wrong_kind  // expect: the node is of another kind
  exec.update_fill(kernel, x, 2.0f);
#else
  exec.update_fill(fill, x, 2.0f);
#endif

#ifdef MISTAKE_wrong_arguments  // expect: does not convert to the parameter's
  exec.update_kernel(kernel, cs::cover(1), 2.0f, x);
#else
  exec.update_kernel(kernel, cs::cover(1), x, 2.0f);
#endif
}

void recording(cs::recorder& rec, cs::device_buffer<float>& x, cs::pinned_buffer<float>& pinned,
               [[maybe_unused]] std::vector<float>& host) {
#ifdef MISTAKE_sync  // expect: nothing to wait for
  rec.sync();
#else
  rec.wait(rec.fork());
#endif

#ifdef MISTAKE_read_back  // expect: nothing to read back yet
  host = cs::to_host(rec, x);
#else
  cs::copy(rec, x, pinned);
#endif

#ifdef MISTAKE_pageable_copy  // expect: a graph cannot use ordinary host memory
  cs::copy(rec, host, x);
#else
  cs::copy(rec, pinned, x);
#endif

#ifdef MISTAKE_pageable_upload  // expect: a graph cannot use ordinary host memory
  x = cs::to_device(rec, host);
#else
  x = cs::to_device(rec, pinned);
#endif
}
