// Adds nodes and edges to a CUDA graph, and to the library's record of it.
#pragma once

#include <algorithm>
#include <cudasafe/graph/detail/node_work.hpp>
#include <cudasafe/graph/nodes.hpp>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Adds one node. The graph's context is current for as long as this object lives.
class node_adder {
 public:
  node_adder(const graph_location& graph, const after& dependencies)
      : where(access::inside(dependencies).where),
        state(state_of(graph, where)),
        graph_(graph),
        guard_(state.home, where),
        dependencies_(access::inside(dependencies).nodes) {
    for (const node& other : dependencies_)
      handles_.push_back(location_in(graph, other, where).native);
    std::ranges::sort(handles_);
    handles_.erase(std::unique(handles_.begin(), handles_.end()), handles_.end());
  }

  void operator()(node_work& work) {
    const relaxed_capture_guard relaxed;
    if (graph_.in_body && !work.empty) {
      require_allowed_in_body(work.parameters.type, where);
      if (work.parameters.type == cudaGraphNodeTypeGraph)
        require_allowed_in_body(work.parameters.graph.graph, where);
    }
    added = {.parent = graph_, .placeholder = work.empty};
    require(work.empty ? cudaGraphAddEmptyNode(&added.native, graph_.native, handles_.data(),
                                               handles_.size())
                       : CUDASAFE_CUDA13_NAME(cudaGraphAddNode, _v2)(
                             &added.native, graph_.native, handles_.data(), nullptr,
                             handles_.size(), &work.parameters),
            "adding a node", where);
    if (!work.empty) set_attributes(work);
    if (work.keep_alive) added.keep_alive_index = keep(state, *work.keep_alive);
    if (work.keep_alive && work.empty) work.keep_alive->accesses.clear();
    if (work.keep_alive && sanitizer() != nullptr)
      sanitizer()->added_node(state, graph_.native, added.native, *work.keep_alive, work.what,
                              where);
    added.number = state.order.add_node();
    for (const node& other : dependencies_)
      state.order.add_edge(access::inside(other).number, added.number);
  }

  const source_line where;
  graph_state& state;
  node_location added;

 private:
  void set_attributes(const node_work& work) const {
    for (const cudaLaunchAttribute& attribute : work.attributes) {
      const cudaError_t status =
          cudaGraphKernelNodeSetAttribute(added.native, attribute.id, &attribute.val);
      if (status != cudaSuccess) clear_last_error(cudaGraphDestroyNode(added.native));
      require(status, "setting a kernel node's options", where);
    }
  }

  graph_location graph_;
  context_guard guard_;
  const std::vector<node>& dependencies_;
  std::vector<cudaGraphNode_t> handles_;  // The dependencies, without duplicates.
};

inline void add_edge(const graph_location& graph, const node& earlier, const node& later,
                     source_line where) {
  graph_state& state = state_of(graph, where);
  const node_location& first = location_in(graph, earlier, where);
  const node_location& second = location_in(graph, later, where);
  if (!state.order.put_before(first.number, second.number))
    fail("the edge would close a cycle; use a while node to repeat work", {}, where);
  if (state.order.has_edge(first.number, second.number)) return;
  const context_guard guard(state.home, where);
  require(CUDASAFE_CUDA13_NAME(cudaGraphAddDependencies, _v2)(graph.native, &first.native,
                                                              &second.native, nullptr, 1),
          "adding an edge", where);
  state.order.add_edge(first.number, second.number);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
