// Adds nodes and edges to CUDA's graphs.
#pragma once

#include <algorithm>
#include <cudasafe/graph/node_work.hpp>
#include <cudasafe/graph/nodes.hpp>
#include <unordered_set>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// One addition to a graph, with the graph's device current.
class node_adder {
 public:
  node_adder(const graph_place& graph, const after& earlier)
      : where(access::inside(earlier).where),
        state(state_of(graph, where)),
        graph_(graph),
        guard_(device_numbered(state.home), where) {
    for (const node& other : access::inside(earlier).nodes)
      earlier_.push_back(member_of(graph, other, where));
    std::ranges::sort(earlier_);
    earlier_.erase(std::unique(earlier_.begin(), earlier_.end()), earlier_.end());
  }

  void operator()(node_work& work) {
    const spare_captures relaxed;
    added = {.parent = graph_, .bundle = state.bundles.size(), .placeholder = work.empty};
    require(work.empty ? cudaGraphAddEmptyNode(&added.native, graph_.native, earlier_.data(),
                                               earlier_.size())
                       : CUDASAFE_CUDA13_NAME(cudaGraphAddNode, _v2)(
                             &added.native, graph_.native, earlier_.data(), nullptr,
                             earlier_.size(), &work.parameters),
            "adding a node", where);
    if (const ledger_lock books; work.bundle) state.keep(*work.bundle);
    state.bundles.push_back(work.bundle ? &*work.bundle : nullptr);
    if (!work.empty) set_attributes(work);
  }

  const source_line where;
  graph_state& state;
  node_place added;

 private:
  void set_attributes(const node_work& work) const {
    for (const cudaLaunchAttribute& attribute : work.attributes) {
      const cudaError_t status =
          cudaGraphKernelNodeSetAttribute(added.native, attribute.id, &attribute.val);
      if (status != cudaSuccess) forget(cudaGraphDestroyNode(added.native));
      require(status, "setting a kernel node's options", where);
    }
  }

  graph_place graph_;
  device_guard guard_;
  std::vector<cudaGraphNode_t> earlier_;
};

inline std::vector<cudaGraphNode_t> dependencies_of(cudaGraphNode_t later, source_line where) {
  const auto read = [&](cudaGraphNode_t* nodes, std::size_t count) {
    require(CUDASAFE_CUDA13_NAME(cudaGraphNodeGetDependencies, _v2)(later, nodes, nullptr, &count),
            "reading a node's edges", where);
    return count;
  };
  std::vector<cudaGraphNode_t> nodes(read(nullptr, 0));
  if (!nodes.empty()) read(nodes.data(), nodes.size());
  return nodes;
}

// Whether `later` is `earlier`, or runs after it.
inline bool runs_after(cudaGraphNode_t later, cudaGraphNode_t earlier, source_line where) {
  std::vector<cudaGraphNode_t> pending{later};
  std::unordered_set<cudaGraphNode_t> seen;
  while (!pending.empty()) {
    cudaGraphNode_t next = pending.back();
    pending.pop_back();
    if (next == earlier) return true;
    for (cudaGraphNode_t other : dependencies_of(next, where)) {
      if (seen.insert(other).second) pending.push_back(other);
    }
  }
  return false;
}

inline void add_edge(cudaGraph_t graph, cudaGraphNode_t first, cudaGraphNode_t second,
                     source_line where) {
  if (runs_after(first, second, where))
    fail("the edge would close a cycle; use a while node to repeat work", {}, where);
  if (std::ranges::count(dependencies_of(second, where), first) > 0) return;
  require(CUDASAFE_CUDA13_NAME(cudaGraphAddDependencies, _v2)(graph, &first, &second, nullptr, 1),
          "adding an edge", where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
