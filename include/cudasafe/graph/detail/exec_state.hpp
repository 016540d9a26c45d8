// The tracked resource behind a `graph_exec`.
#pragma once

#include <cudasafe/detail/lifetime/launchable.hpp>
#include <cudasafe/graph/detail/node_work.hpp>
#include <cudasafe/graph/nodes.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Position 0 of the resources that it keeps alive holds the graph's handle, so the `cudaGraph_t` is
// destroyed after the `cudaGraphExec_t`. The other positions mirror the resources of the graph that
// the exec was last instantiated or updated from.
class exec_state final : public launchable {
 public:
  exec_state(const graph_state& source, token source_key)
      : home(source.home), origin_(*source.handle), origin_key_(source_key) {
    context = &home;
    keep(*this, origin_);
  }

  ~exec_state() override {
    if (native == nullptr) return;
    const context_scope scope(home);
    const relaxed_capture_guard relaxed;
    if (scope.status() == cudaSuccess)
      report_if_failed(cudaGraphExecDestroy(native), "destroying a graph_exec");
    origin_.execs.fetch_add(-1);
  }

  void instantiate(graph_state& source, source_line where) {
    if (source.has_conditional && origin_.execs.load() > 0) {
      fail(
          "a graph with an if or while node can have only one graph_exec at a time; destroy the "
          "earlier one first, or update it",
          {}, where);
    }
    const context_guard guard(home, where);
    const relaxed_capture_guard relaxed;
    if (sanitizer() != nullptr) sanitizer()->completed_graph(source);
    cudaGraphExec_t made = nullptr;
    require(cudaGraphInstantiate(&made, source.native(), 0), "instantiating a graph", where);
    native = made;
    origin_.execs.fetch_add(1);
    adopt(source, origin_key_);
  }

  // Replaces the resources that the exec keeps alive with those of `source`.
  void adopt(const graph_state& source, token source_key) {
    mirrors_origin_ = source_key == origin_key_;
    if (mirrors_origin_) node_count_ = source.order.size();
    updated_nodes_.clear();
    mirror(1, source);
    keeps_other_work.store(source.keeps_other_work.load());
  }

  // Updates one node. The graph's context must be current.
  void update(const node_location& target, node_work& work, source_line where) {
    if (target.parent.root != origin_key_ || target.number >= node_count_) {
      fail("the node was not in the graph that this exec was instantiated from", {}, where);
    }
    if (target.placeholder) {
      if (work.empty) return;
      fail("a node that was added with empty work cannot be given any; instantiate again", {},
           where);
    }
    const relaxed_capture_guard relaxed;
    if (work.empty || !mirrors_origin_) keeps_other_work.store(true);
    if (work.empty) return set_enabled(target.native, target.parent.native, false, where);
    require(cudaGraphExecNodeSetParams(native, target.native, &work.parameters), "updating a node",
            where);
    if (mirrors_origin_) {
      replace(1 + target.keep_alive_index, *work.keep_alive);
    } else {
      // The exec was last updated from another graph, whose nodes cannot be matched with the
      // original's. Its resources therefore stay alive until the next whole-graph update.
      const std::uint64_t known = updated_nodes_.get(target.number);
      updated_nodes_[target.number] = replace(known != 0 ? known : SIZE_MAX, *work.keep_alive);
    }
    if (disabled_.get(word_of(target.native)) != 0)
      set_enabled(target.native, target.parent.native, true, where);
  }

  // Enables every disabled node in `graph` and its children, because CUDA's update of a whole graph
  // or a child leaves them disabled. The graph's context must be current.
  void enable_nodes_in(cudaGraph_t graph, source_line where) {
    const relaxed_capture_guard relaxed;
    for (std::size_t i = disabled_.size(); i-- > 0;) {
      const word_map::entry entry = disabled_.begin()[i];
      std::uint64_t outer = entry.value;
      while (outer != 0 && outer != word_of(graph)) outer = origin_.parent_of.get(outer);
      if (outer != 0) set_enabled(pointer_in<CUgraphNode_st>(entry.key), nullptr, true, where);
    }
  }

  [[nodiscard]] cudaGraph_t original_graph() const noexcept { return origin_.native; }

  cudaGraphExec_t native = nullptr;
  context_record& home;

 private:
  // CUDA rejects an update to empty work, so such a node is disabled instead.
  void set_enabled(cudaGraphNode_t target, cudaGraph_t parent, bool enabled, source_line where) {
    require(cudaGraphNodeSetEnabled(native, target, enabled ? 1U : 0U), "updating a node", where);
    if (enabled) {
      disabled_.erase(word_of(target));
    } else {
      disabled_[word_of(target)] = word_of(parent);
    }
  }

  graph_handle& origin_;
  token origin_key_;
  std::size_t node_count_ = 0;
  bool mirrors_origin_ = true;
  // Maps a node's number to the position of its keep-alive. Unused while `mirrors_origin_` is true.
  word_map updated_nodes_;
  // Maps each disabled node to the graph, child or body that contains it.
  word_map disabled_;
};

constexpr const char* explain(cudaGraphExecUpdateResult result) noexcept {
  switch (result) {
    case cudaGraphExecUpdateErrorTopologyChanged:
      return "the topology differs";
    case cudaGraphExecUpdateErrorNodeTypeChanged:
      return "a node is of another kind";
    case cudaGraphExecUpdateErrorAttributesChanged:
      return "a kernel's options differ";
    default:
      return "a node changed in a way that CUDA cannot update";
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
