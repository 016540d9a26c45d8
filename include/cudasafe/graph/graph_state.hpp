// The resources behind a graph.
#pragma once

#include <cudasafe/runtime/holds.hpp>
#include <cudasafe/runtime/owner.hpp>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Apart from the graph's contents, so that an exec can co-own the handle, and still let go of a
// buffer that an update replaced.
class graph_handle final : public resource {
 public:
  ~graph_handle() override {
    if (native == nullptr) return;
    const spare_captures relaxed;
    swallow(cudaGraphDestroy(native), "destroying a graph");
  }

  cudaGraph_t native = nullptr;
};

// Keeps its handle first, then all that its nodes refer to.
class graph_state final : public resource {
 public:
  explicit graph_state(int device_id) noexcept : home(device_id) {}

  [[nodiscard]] cudaGraph_t& native() const noexcept {
    return static_cast<graph_handle*>(kept[0])->native;
  }

  const int home;
  bool has_conditional = false;
  // When a raw call spoils the capture of a body, the driver frees that body under its node. The
  // graph would crash in cudaGraphDestroy, so it is abandoned instead.
  bool lost_body = false;
  // For each hand-built node, the one resource that keeps what it refers to.
  std::vector<resource*> bundles;
};

// With a null handle, for the caller to set.
inline owner<graph_state> make_graph_state(int device) {
  owner<graph_state> state = owner<graph_state>::make(device);
  const owner<graph_handle> handle = owner<graph_handle>::make();
  const ledger_lock books;
  state->keep(*handle);
  return state;
}

// A graph, or one that is embedded in it.
struct graph_place {
  cudaGraph_t native = nullptr;
  token root;
};

inline graph_state& state_of(const graph_place& place, source_line where) {
  if (!place.root) fail("the object has been moved from", {{"type", "graph"}}, where);
  const ledger_lock books;
  resource* found = place.root.find();
  if (found == nullptr)
    fail("the graph has been destroyed; keep it alive while a graph_ref names it", {}, where);
  return static_cast<graph_state&>(*found);
}

// Makes `holder` keep what `state` keeps now. Later additions are not its concern.
inline void keep_contents(resource& holder, const graph_state& state) {
  const ledger_lock books;
  for (resource* item : state.kept) holder.keep(*item);
}

inline owner<> bundle_of(holds& used, int device, source_line where) {
  owner<> bundle = owner<>::make();
  used.give_to(*bundle, device, where);
  return bundle;
}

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

inline owner<graph_state> clone_graph(const graph_place& place, source_line where) {
  const graph_state& source = state_of(place, where);
  if (source.has_conditional)
    fail("a graph with an if or while node cannot be cloned or embedded", {}, where);
  owner<graph_state> copy = make_graph_state(source.home);
  cudaGraph_t native = nullptr;
  require(cudaGraphClone(&native, place.native), "cloning a graph", where);
  copy->native() = native;
  keep_contents(*copy, source);
  return copy;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
