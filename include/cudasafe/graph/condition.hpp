// The values that control if, while and switch nodes.
#pragma once

#include <cudasafe/core/narrow.hpp>
#include <cudasafe/graph/detail/graph_state.hpp>
#include <cudasafe/memory/argument_traits.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

namespace detail {

struct conditional_handle {
  cudaGraphConditionalHandle handle;
  cudaGraph_t graph;
};

// A number that does not fit must not wrap round to that of a body.
CUDASAFE_HOST_DEVICE constexpr unsigned selector_value(index64 body) noexcept {
  return body < 0 || body > UINT32_MAX ? UINT32_MAX : static_cast<unsigned>(body.value());
}

}  // namespace detail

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
  explicit condition(const detail::conditional_handle& made) noexcept : inside_(made) {}

  detail::conditional_handle inside_;
};

/// The number that controls one switch node, as a `condition` controls an if node.
class selector {
 public:
#ifdef __CUDACC__
  /// Sets which body runs, counting from 0. If there is no such body, none runs. Call it from one
  /// thread only.
  __device__ void set(index64 body) const {
    cudaGraphSetConditional(inside_.handle, detail::selector_value(body));
  }
#endif

 private:
  friend struct detail::access;
  explicit selector(const detail::conditional_handle& made) noexcept : inside_(made) {}

  detail::conditional_handle inside_;
};

template <>
struct argument_traits<condition> {};
template <>
struct argument_traits<selector> {};

namespace detail {

template <one_of<condition, selector> Control>
Control make_control(cudaGraph_t graph, context_record& context, unsigned initial,
                     source_line where) {
  const context_guard guard(context, where);
  conditional_handle made{0, graph};
  require(
      cudaGraphConditionalHandleCreate(&made.handle, graph, initial, cudaGraphCondAssignDefault),
      "creating a condition", where);
  return access::make_on_host<Control>(made);
}

struct conditional_form {
  conditional_handle control;
  cudaGraphConditionalNodeType type;
  index64 bodies = 1;

  [[nodiscard]] cudaGraphNodeParams parameters(cudaGraph_t graph, source_line where) const {
    if (control.graph != graph) fail("the condition belongs to another graph or body", {}, where);
    if (bodies < 1) fail("a switch needs at least one body", {{"bodies", bodies}}, where);
    cudaGraphNodeParams made{};
    made.type = cudaGraphNodeTypeConditional;
    made.conditional.handle = control.handle;
    made.conditional.type = type;
    made.conditional.size = narrow<unsigned>(bodies, where);
    return made;
  }
};

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
