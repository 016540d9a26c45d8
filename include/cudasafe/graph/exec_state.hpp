// The resource behind a graph_exec.
#pragma once

#include <cudasafe/graph/node_work.hpp>
#include <cudasafe/graph/nodes.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Keeps its graph's handle first, so that handle is destroyed after this one.
class exec_state final : public resource {
 public:
  exec_state(const graph_state& source, token source_key)
      : home(source.home), origin_(source_key) {}

  ~exec_state() override {
    if (native == nullptr) return;
    const spare_captures relaxed;
    swallow(cudaGraphExecDestroy(native), "destroying a graph_exec");
  }

  // Keeps what `source` keeps, in place of what it kept before.
  void adopt(const graph_state& source, token source_key) {
    if (const ledger_lock books; true) {
      listeners.clear();
      while (kept.size() > 1) books->let_go(*this, *kept.back());
      for (resource* item : source.kept) keep(*item);
    }
    // The nodes of another graph cannot be matched with the original's, so what they refer to
    // stays until the next whole update.
    if (source_key == origin_) {
      bundles_ = source.bundles;
    } else {
      bundles_.assign(bundles_.size(), nullptr);
    }
  }

  void update(const node_place& target, node_work& work, source_line where) {
    if (target.parent.root != origin_ || target.bundle >= bundles_.size()) {
      fail("the node was not in the graph that this exec was instantiated from", {}, where);
    }
    if (target.placeholder) {
      if (work.empty) return;
      fail("a node that was added with empty work cannot be given any; instantiate again", {},
           where);
    }
    const spare_captures relaxed;
    if (!work.empty) {
      require(cudaGraphExecNodeSetParams(native, target.native, &work.parameters),
              "updating a node", where);
      const ledger_lock books;
      resource* const former = std::exchange(bundles_[target.bundle], &*work.bundle);
      keep(*work.bundle);
      if (former != nullptr) books->let_go(*this, *former);
    }
    const cudaGraphNodeType type = work.parameters.type;
    if (type == cudaGraphNodeTypeKernel || type == cudaGraphNodeTypeMemcpy ||
        type == cudaGraphNodeTypeMemset) {
      require(cudaGraphNodeSetEnabled(native, target.native, work.empty ? 0U : 1U),
              "updating a node", where);
    }
  }

  cudaGraphExec_t native = nullptr;
  const int home;

 private:
  token origin_;
  std::vector<resource*> bundles_;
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
