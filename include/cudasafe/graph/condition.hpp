// The condition that controls an if or while node.
#pragma once

#include <cudasafe/graph/detail/graph_state.hpp>
#include <cudasafe/memory/argument_traits.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// The flag that controls one if or while node. It wraps a `cudaGraphConditionalHandle`. Pass it to
/// a kernel of the same graph, which calls `set`.
class condition {
 public:
#ifdef __CUDACC__
  /// Sets whether the node's body runs, or runs again. Call it from one thread only.
  __device__ void set(bool value) const {
    cudaGraphSetConditional(inside_.handle, value ? 1U : 0U);
  }
#endif

 private:
  friend struct detail::access;
  condition(cudaGraphConditionalHandle handle, cudaGraph_t graph) noexcept
      : inside_{handle, graph} {}

  struct {
    cudaGraphConditionalHandle handle;
    cudaGraph_t graph;
  } inside_;
};

template <>
struct argument_traits<condition> {};

namespace detail {

inline condition make_condition(cudaGraph_t graph, context_record& context, bool initial,
                                source_line where) {
  const context_guard guard(context, where);
  cudaGraphConditionalHandle handle = 0;
  require(cudaGraphConditionalHandleCreate(&handle, graph, initial ? 1U : 0U,
                                           cudaGraphCondAssignDefault),
          "creating a condition", where);
  return access::make_on_host<condition>(handle, graph);
}

inline cudaGraphNodeParams conditional_parameters(cudaGraph_t graph, const condition& flag,
                                                  cudaGraphConditionalNodeType type,
                                                  source_line where) {
  if (access::inside(flag).graph != graph)
    fail("the condition belongs to another graph or body", {}, where);
  cudaGraphNodeParams parameters{};
  parameters.type = cudaGraphNodeTypeConditional;
  parameters.conditional.handle = access::inside(flag).handle;
  parameters.conditional.type = type;
  parameters.conditional.size = 1;
  return parameters;
}

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
