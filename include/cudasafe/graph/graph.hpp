// The owner of a CUDA graph.
#pragma once

#include <cudasafe/graph/graph_exec.hpp>
#include <cudasafe/graph/graph_ref.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Owns a `cudaGraph_t`, and keeps alive the buffers, callbacks, events and child graphs that its
/// nodes use. Get one from `capture`, or start with an empty one and call the `add_` functions.
class graph : public graph_ref {
 public:
  /// Creates an empty graph, whose kernels will run on the current device.
  graph(source_line where = {}) : graph(device::current(where), where) {}
  /// Creates an empty graph, whose kernels will run on `home`.
  explicit graph(device home, source_line where = {}) : graph(create(home, where)) {}

  CUDASAFE_REFUSE(
      "a graph_ref is borrowed, and its parent destroys it; hold it in a graph_ref, or clone() it")
  graph(const graph_ref&);

  /// Takes over `other`'s graph. Its nodes and `graph_ref`s stay valid.
  graph(graph&& other) noexcept
      : graph_ref(std::exchange(location_of(other), {})), inside_(std::move(other.inside_)) {}
  /// Releases this graph, and takes over `other`'s.
  graph& operator=(graph&& other) noexcept {
    location_of(*this) = std::exchange(location_of(other), {});
    inside_ = std::move(other.inside_);
    return *this;
  }
  ~graph() = default;
  CUDASAFE_NO_COPIES(graph);

  /// Creates an executable graph. Nodes that are added afterward are not part of it.
  ///
  /// @pre If the graph has an if or while node, no other `graph_exec` of it exists.
  /// @throws usage_error if one does, or if the graph has been moved from.
  /// @throws cuda_error if CUDA cannot instantiate the graph.
  ///
  /// ```cpp
  /// cs::graph_exec exec = graph.instantiate();
  /// exec.launch(stream);
  /// ```
  [[nodiscard]] graph_exec instantiate(source_line where = {}) const {
    return detail::access::make_on_host<graph_exec>(inside_.checked("graph", where), inside_.key(),
                                                    where);
  }

  /// The CUDA handle, which the graph still owns. Memory that is used by nodes added with raw calls
  /// is not kept alive.
  [[nodiscard]] cudaGraph_t native(source_line where = {}) const {
    return inside_.checked("graph", where).native();
  }

 private:
  friend struct detail::access;

  explicit graph(detail::owner<detail::graph_state> state) noexcept
      : graph_ref({state->native(), state.key()}), inside_(std::move(state)) {}

  static detail::graph_location& location_of(graph_ref& base) noexcept {
    return detail::access::inside(base);
  }

  static detail::owner<detail::graph_state> create(device home, source_line where) {
    detail::context_record& context = detail::context_on(home.id(), where);
    const detail::context_guard guard(context, where);
    detail::owner<detail::graph_state> state = detail::make_graph_state(context);
    cudaGraph_t native = nullptr;
    detail::require(cudaGraphCreate(&native, 0), "creating a graph", where);
    state->native() = native;
    return state;
  }

  // This hides the base's member, which `location_of` reaches.
  detail::owner<detail::graph_state> inside_;
};

inline graph graph_ref::clone(source_line where) const {
  return detail::access::make_on_host<graph>(detail::clone_graph(inside_, where));
}

inline void graph_exec::update(const graph& source, source_line where) {
  detail::exec_state& exec = state(where);
  const detail::owner<detail::graph_state>& source_state = detail::access::inside(source);
  const detail::graph_state& replacement = source_state.checked("graph", where);
  const detail::context_guard guard(exec.home, where);
  const detail::relaxed_capture_guard relaxed;
  cudaGraphExecUpdateResultInfo outcome{};
  const cudaError_t status =
      detail::clear_last_error(cudaGraphExecUpdate(exec.native, replacement.native(), &outcome));
  if (status == cudaErrorGraphExecUpdateFailure) {
    detail::fail("the exec cannot be updated from this graph; instantiate it instead",
                 {{"because", detail::explain(outcome.result)}}, where);
  }
  detail::require(status, "updating a graph_exec", where);
  exec.adopt(replacement, source_state.key());
  exec.enable_nodes_in(exec.original_graph(), where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
