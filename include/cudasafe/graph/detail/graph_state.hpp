// The resources behind a graph.
#pragma once

#include <cudasafe/detail/lifetime/resource_refs.hpp>
#include <cudasafe/graph/detail/node_order.hpp>
#include <cudasafe/runtime/callback.hpp>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Apart from the graph's contents, so that an exec can co-own the handle, and still let go of a
// buffer that an update replaced.
class graph_handle final : public resource {
 public:
  explicit graph_handle(context_record& home) noexcept { context = &home; }
  ~graph_handle() override {
    if (native == nullptr) return;
    const context_scope scope(*context);
    const relaxed_capture_guard relaxed;
    if (scope.status() == cudaSuccess) swallow(cudaGraphDestroy(native), "destroying a graph");
  }

  cudaGraph_t native = nullptr;
  atomic<int> execs;
  word_map parent_of;  // each child and body that was added by hand
};

// Keeps its handle, and all that its nodes refer to. A hand-built node has one resource, its
// bundle, that keeps what it refers to.
class graph_state final : public resource {
 public:
  explicit graph_state(context_record& made_in) noexcept : home(made_in) {}

  [[nodiscard]] cudaGraph_t& native() const noexcept { return handle->native; }

  context_record& home;
  graph_handle* handle = nullptr;
  bool has_conditional = false;
  // When a raw call spoils the capture of a body, the driver frees that body under its node. The
  // graph would crash in cudaGraphDestroy, so it is abandoned instead.
  bool lost_body = false;
  node_order order;  // of the hand-built nodes, those of children and bodies included
};

// With a null handle, for the caller to set.
inline owner<graph_state> make_graph_state(context_record& home) {
  owner<graph_state> state = owner<graph_state>::make(home);
  const owner<graph_handle> handle = owner<graph_handle>::make(home);
  keep(*state, *handle);
  state->handle = &*handle;
  return state;
}

// A graph, or one that is embedded in it.
struct graph_location {
  cudaGraph_t native = nullptr;
  token root;
  bool in_body = false;  // it is, or is inside, the body of an if or while node
};

inline graph_state& state_of(const graph_location& location, source_line where) {
  if (!location.root) fail("the object has been moved from", {{"type", "graph"}}, where);
  resource* found = find_resource(location.root);
  if (found == nullptr)
    fail("the graph has been destroyed; keep it alive while a graph_ref names it", {}, where);
  return static_cast<graph_state&>(*found);
}

inline owner<> make_keep_alive(resource_refs& used, int device, source_line where) {
  owner<> keep_alive = owner<>::make();
  used.give_to(*keep_alive, device, where);
  return keep_alive;
}

// The rest of this file needs a current context.

inline std::size_t node_count(cudaGraph_t graph, source_line where) {
  std::size_t count = 0;
  require(cudaGraphGetNodes(graph, nullptr, &count), "counting a graph's nodes", where);
  return count;
}

// Some drivers crash on an empty child or body, so it gets a node that does nothing.
inline void pad_if_empty(cudaGraph_t graph, source_line where) {
  cudaGraphNode_t nothing = nullptr;
  if (node_count(graph, where) == 0)
    require(cudaGraphAddEmptyNode(&nothing, graph, nullptr, 0), "adding an empty node", where);
}

// CUDA would accept these nodes, and then refuse to instantiate the graph without saying why.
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
      // Some runtimes cannot name an if or while node, whose own body has been checked already.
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
  return copy;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
