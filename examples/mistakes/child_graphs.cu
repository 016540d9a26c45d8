// 3. Taking ownership of a child graph that its parent will destroy
#include <cudasafe/graph.hpp>

namespace cs = cudasafe;

cs::index64 embed(cs::graph& parent, const cs::graph& child) {
  const cs::child_node embedded = parent.add_child({}, child);
#ifdef MISTAKE_child_graphs  // expect: a graph_ref is borrowed, and its parent destroys it
  const cs::graph inner = embedded.child();
#else
  const cs::graph_ref inner = embedded.child();
#endif

#ifdef MISTAKE_destroy_child  // expect: this handle is borrowed
  cudaGraphDestroy(embedded.child());
#else
  const cs::graph destroyed_at_scope_end = embedded.child().clone();
#endif
  return inner.size();
}
