// The tracked resources behind a `graph`, and checks on a graph's nodes.
#pragma once

#include <cudasafe/detail/lifetime/resource_refs.hpp>
#include <cudasafe/graph/detail/node_order.hpp>
#include <cudasafe/runtime/callback.hpp>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Owns the `cudaGraph_t`. It is separate from `graph_state` so that an exec can share the handle
// and still release a buffer that an update replaced.
class graph_handle final : public resource {
 public:
  explicit graph_handle(context_record& home) noexcept { context = &home; }
  ~graph_handle() override {
    if (native == nullptr) return;
    const context_scope scope(*context);
    const relaxed_capture_guard relaxed;
    if (scope.status() == cudaSuccess)
      report_if_failed(cudaGraphDestroy(native), "destroying a graph");
  }

  cudaGraph_t native = nullptr;
  atomic<int> execs;   // The number of live execs that were instantiated from this graph.
  word_map parent_of;  // Maps each graph from add_child, add_if or add_while to its parent.
};

// Keeps alive the graph's handle and everything that its nodes use. A node from an `add_` function
// has one keep-alive resource, which in turn keeps that node's buffers, event or callback alive.
class graph_state final : public resource {
 public:
  explicit graph_state(context_record& made_in) noexcept : home(made_in) {}

  [[nodiscard]] cudaGraph_t& native() const noexcept { return handle->native; }

  context_record& home;
  graph_handle* handle = nullptr;
  bool has_conditional = false;
  // When a raw call invalidates the capture of a body, the driver frees the body while its node
  // still points to it. `cudaGraphDestroy` would then crash, so the graph is leaked instead.
  bool lost_body = false;
  node_order order;  // Covers all nodes from `add_` functions, also in children and bodies.
};

// The `cudaGraph_t` starts as null, and the caller sets it.
inline owner<graph_state> make_graph_state(context_record& home) {
  owner<graph_state> state = owner<graph_state>::make(home);
  const owner<graph_handle> handle = owner<graph_handle>::make(home);
  keep(*state, *handle);
  state->handle = &*handle;
  return state;
}

// Identifies a graph, or a child or body inside one.
struct graph_location {
  cudaGraph_t native = nullptr;
  token root;            // The outermost graph's `graph_state`.
  bool in_body = false;  // It is the body of an if or while node, or is inside one.
};

inline graph_state& state_of(const graph_location& location, source_line where) {
  if (!location.root) fail("the object has been moved from", {{"type", "graph"}}, where);
  resource* found = find_resource(location.root);
  if (found == nullptr)
    fail("the graph has been destroyed; keep it alive while a graph_ref names it", {}, where);
  return static_cast<graph_state&>(*found);
}

// Returns a resource that keeps all of `used` alive. Throws unless `device` can access them. A
// device of -1 skips that check.
inline owner<> make_keep_alive(resource_refs& used, int device, source_line where) {
  owner<> keep_alive = owner<>::make();
  used.give_to(*keep_alive, device, where);
  return keep_alive;
}

// The node queries and checks below need the graph's context to be current.

inline std::size_t node_count(cudaGraph_t graph, source_line where) {
  std::size_t count = 0;
  require(cudaGraphGetNodes(graph, nullptr, &count), "counting a graph's nodes", where);
  return count;
}

// Some drivers crash on an empty child or body, so this adds an empty node to it.
inline void pad_if_empty(cudaGraph_t graph, source_line where) {
  cudaGraphNode_t nothing = nullptr;
  if (node_count(graph, where) == 0)
    require(cudaGraphAddEmptyNode(&nothing, graph, nullptr, 0), "adding an empty node", where);
}

// CUDA would accept these nodes in a body, and then fail to instantiate the graph without saying
// why.
inline void require_allowed_in_body(cudaGraphNodeType type, source_line where) {
  if (type == cudaGraphNodeTypeHost || type == cudaGraphNodeTypeEventRecord ||
      type == cudaGraphNodeTypeWaitEvent) {
    fail(CUDASAFE_BODY_RULE, {}, where);
  }
}

inline void require_allowed_in_body(cudaGraph_t graph, source_line where) {
  constexpr const char* operation = "reading a graph's nodes";
  for (std::vector<cudaGraph_t> pending{graph}; !pending.empty();) {
    cudaGraph_t next = pending.back();
    pending.pop_back();
    std::size_t count = node_count(next, where);
    std::vector<cudaGraphNode_t> nodes(count);
    if (count > 0) require(cudaGraphGetNodes(next, nodes.data(), &count), operation, where);
    for (cudaGraphNode_t each : nodes) {
      cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
      // Some runtimes fail to report the type of an if or while node. Skipping it is safe, because
      // its own body has already been checked.
      if (clear_last_error(cudaGraphNodeGetType(each, &type)) != cudaSuccess) continue;
      require_allowed_in_body(type, where);
      if (type == cudaGraphNodeTypeGraph)
        require(cudaGraphChildGraphNodeGetGraph(each, &pending.emplace_back()), operation, where);
    }
  }
}

inline owner<graph_state> clone_graph(const graph_location& location, source_line where) {
  const graph_state& source = state_of(location, where);
  if (source.has_conditional)
    fail("a graph with an if or while node cannot be cloned or embedded", {}, where);
  const context_guard guard(source.home, where);
  owner<graph_state> copy = make_graph_state(source.home);
  cudaGraph_t native = nullptr;
  require(cudaGraphClone(&native, location.native), "cloning a graph", where);
  copy->native() = native;
  keep_contents(*copy, source);
  copy->keeps_other_work.store(source.keeps_other_work.load() ||
                               location.native != source.native());
  return copy;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
