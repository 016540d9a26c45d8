#pragma once

#include <concepts>
#include <cudasafe/graph/detail/capture_session.hpp>
#include <cudasafe/graph/graph.hpp>
#include <optional>

namespace cudasafe::inline CUDASAFE_ABI {

/// Takes a stream's place inside `capture`: work that is given to it goes into the graph. What a
/// capture forbids does not compile with it, and throws `usage_error` through its `stream_ref`.
class recorder : public stream_ref {
 public:
  CUDASAFE_MOVE_ONLY(recorder);

  /// A branch that starts after the work so far, and runs beside later work. Join it with `wait`,
  /// or leave that to the end of the capture.
  [[nodiscard]] recorder fork(source_line where = {}) const {
    recorder branch(sibling_stream(where), *contents_);
    branch.wait(*this, where);
    return branch;
  }

  /// A flag for one `run_if` or `run_while` of this capture or body. It is `initial` at the
  /// start of each launch.
  [[nodiscard]] condition make_condition(bool initial, source_line where = {}) const {
    return detail::make_condition(position(where).graph, detail::context_of(handle(), where),
                                  initial, where);
  }

  /// Records `body` as work that runs once if `flag` is set.
  template <std::invocable<recorder&> Body>
  void run_if(const condition& flag, Body&& body, source_line where = {}) const {
    record_body(add_conditional(flag, cudaGraphCondTypeIf, where), body, where);
  }

  /// Records `body` as work that runs for as long as `flag` is set.
  template <std::invocable<recorder&> Body>
  void run_while(const condition& flag, Body&& body, source_line where = {}) const {
    record_body(add_conditional(flag, cudaGraphCondTypeWhile, where), body, where);
  }

  CUDASAFE_REFUSE(
      "a capture only records work, so there is nothing to wait for; sync the stream after the "
      "graph's launch")
  void synchronize() const;
  CUDASAFE_REFUSE(
      "a capture only records work, so there is nothing to wait for; sync the stream after the "
      "graph's launch")
  void sync() const;
  CUDASAFE_REFUSE(
      "a capture only records work, so there is nothing to wait for; ask the stream after the "
      "graph's launch")
  bool query() const;
  CUDASAFE_REFUSE(
      "a capture only records work, so there is nothing to wait for; ask the stream after the "
      "graph's launch")
  bool done() const;

 private:
  friend struct detail::access;

  struct capture_position {
    cudaGraph_t graph = nullptr;
    const cudaGraphNode_t* dependencies = nullptr;
    const cudaGraphEdgeData* edges = nullptr;
    std::size_t count = 0;
  };

  recorder(stream_ref origin, detail::graph_state& contents) noexcept
      : stream_ref(origin), contents_(&contents) {}
  recorder(stream&& own, detail::graph_state& contents) noexcept
      : stream_ref(own), own_(std::move(own)), contents_(&contents) {}

  [[nodiscard]] const detail::stream_handle& handle() const noexcept {
    return detail::handle_of(*this);
  }

  [[nodiscard]] stream sibling_stream(source_line where) const {
    return detail::access::make_on_host<stream>(detail::context_of(handle(), where),
                                                priority::normal, where);
  }

  [[nodiscard]] capture_position position(source_line where) const {
    if (!capturing(where)) detail::fail("the recorder's capture has ended", {}, where);
    const detail::context_guard guard(*handle().context, where);
    capture_position at;
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    detail::require(
        CUDASAFE_CUDA13_NAME(cudaStreamGetCaptureInfo, _v3)(
            handle().native, &status, nullptr, &at.graph, &at.dependencies, &at.edges, &at.count),
        "reading a capture", where);
    return at;
  }

  // Returns the node's body.
  [[nodiscard]] cudaGraph_t add_conditional(const condition& flag,
                                            cudaGraphConditionalNodeType type,
                                            source_line where) const {
    const capture_position at = position(where);
    detail::stream_access access(handle(), where);
    access.add_to_capture();
    cudaGraphNodeParams parameters = detail::conditional_parameters(at.graph, flag, type, where);
    cudaGraphNode_t added = nullptr;
    detail::require(CUDASAFE_CUDA13_NAME(cudaGraphAddNode, _v2)(&added, at.graph, at.dependencies,
                                                                at.edges, at.count, &parameters),
                    "adding an if or while node", where);
    contents_->has_conditional = true;
    detail::require(CUDASAFE_CUDA13_NAME(cudaStreamUpdateCaptureDependencies, _v2)(
                        handle().native, &added, nullptr, 1, cudaStreamSetCaptureDependencies),
                    "adding an if or while node", where);
    return parameters.conditional.phGraph_out[0];
  }

  template <std::invocable<recorder&> Body>
  void record_body(cudaGraph_t graph, Body& body, source_line where) const {
    recorder inner(sibling_stream(where), *contents_);
    detail::capture_session session(inner.handle(), *contents_, where, graph, handle().native);
    body(inner);
    const detail::context_guard guard(*handle().context, where);
    detail::pad_if_empty(session.finish(), where);
    detail::require_allowed_in_body(graph, where);
  }

  std::optional<stream> own_;
  detail::graph_state* contents_;
};

/// Runs `body` once, and returns the work that it gave to the recorder, or to `stream`, as a graph.
/// The capture always ends. If anything inside it failed, so does this, even if `body` caught it.
template <std::invocable<recorder&> Body>
[[nodiscard]] graph capture(stream_ref stream, Body&& body, source_line where = {}) {
  detail::owner<detail::graph_state> state =
      detail::make_graph_state(detail::context_of(detail::handle_of(stream), where));
  {
    detail::capture_session session(detail::handle_of(stream), *state, where);
    recorder origin = detail::access::make_on_host<recorder>(stream, *state);
    body(origin);
    state->native() = session.finish();
  }
  return detail::access::make_on_host<graph>(std::move(state));
}

template <class Body>
CUDASAFE_REFUSE(
    "captures do not nest; call the body with the recorder, or embed a graph with add_child")
graph capture(const recorder&, Body&&);

}  // namespace cudasafe::inline CUDASAFE_ABI
