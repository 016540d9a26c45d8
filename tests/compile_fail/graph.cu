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

void under_capture(cs::stream_ref stream, cs::recorder& rec, const cs::graph_exec& exec) {
#ifdef MISTAKE_synchronize  // expect: nothing to wait for; sync the stream
  rec.synchronize();
#else
  stream.synchronize();
#endif

#ifdef MISTAKE_query  // expect: nothing to wait for; ask the stream
  (void)rec.query();
#else
  (void)stream.query();
#endif

#ifdef MISTAKE_done  // expect: nothing to wait for; ask the stream
  (void)rec.done();
#else
  (void)stream.done();
#endif

#ifdef MISTAKE_launch_under_capture  // expect: cannot be launched under capture
  exec.launch(rec);
#else
  exec.launch(stream);
#endif

  const auto body = [](cs::recorder& /*inner*/) {};
#ifdef MISTAKE_nested_capture  // expect: captures do not nest
  (void)cs::capture(rec, body);
#else
  body(rec);
#endif
}

void nodes(cs::graph& graph, cs::child_node embedded, cs::device_buffer<double>& x,
           [[maybe_unused]] cs::pinned_buffer<double>& pinned,
           [[maybe_unused]] std::vector<double>& host) {
#ifdef MISTAKE_child_handle  // expect: this handle is borrowed, and its parent destroys it
  (void)embedded.child().native();
#else
  (void)embedded.child().clone().native();
#endif

#ifdef MISTAKE_pageable_node  // expect: a graph cannot use ordinary host memory
  graph.add_copy({}, host, x);
#else
  graph.add_copy({}, pinned, x);
#endif

#ifdef MISTAKE_fill_kernel_in_cpp  // expect: a fill node for this type is a kernel
  graph.add_fill({}, x, 1.0);      // flags: -x c++
#else
#ifdef __CUDACC__
  graph.add_fill({}, x, 1.0);
#endif
#endif
}
