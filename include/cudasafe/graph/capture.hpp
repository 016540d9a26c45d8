// Stream capture: `capture` records work into a graph, through a `recorder`.
#pragma once

#include <concepts>
#include <cudasafe/graph/detail/capture_session.hpp>
#include <cudasafe/graph/graph.hpp>
#include <optional>

namespace cudasafe::inline CUDASAFE_ABI {

/// The stream inside `capture`: work that is enqueued on it is recorded into the graph. Operations
/// that a capture forbids, such as `synchronize()`, do not compile with a recorder. They throw
/// `usage_error` if you reach them through a plain `stream_ref`.
class recorder : public stream_ref {
 public:
  CUDASAFE_MOVE_ONLY(recorder);

  /// Starts a parallel branch, which depends on the work recorded so far. Join it with `wait`. The
  /// end of the capture joins any branch that is still open.
  ///
  /// ```cpp
  /// const cs::recorder joined = rec.fork();
  /// // ...
  /// rec.wait(joined);
  /// ```
  [[nodiscard]] recorder fork(source_line where = {}) const {
    recorder branch(sibling_stream(where), *contents_);
    branch.wait(*this, where);
    return branch;
  }

  /// Creates the condition for one `run_if` or `run_while` of this capture or body. It is reset to
  /// `initial` at the start of each launch of the graph.
  [[nodiscard]] condition make_condition(bool initial, source_line where = {}) const {
    return detail::make_control<condition>(
        position(where).graph, detail::context_of(handle(), where), initial ? 1 : 0, where);
  }

  /// Creates the selector for one `run_switch`, in the same way.
  [[nodiscard]] selector make_selector(index64 initial, source_line where = {}) const {
    return detail::make_control<selector>(position(where).graph,
                                          detail::context_of(handle(), where),
                                          detail::selector_value(initial), where);
  }

  /// Records `body` into an if node, which runs once if `flag` is true. It has the same rules as
  /// `run_while`.
  template <std::invocable<recorder&> Body>
  void run_if(const condition& flag, Body&& body, source_line where = {}) const {
    record_body(*add_conditional({detail::access::inside(flag), cudaGraphCondTypeIf}, where), body,
                where);
  }

  /// The same, with a second body that runs once if `flag` is false.
  template <std::invocable<recorder&> Body, std::invocable<recorder&> Otherwise>
  void run_if(const condition& flag, Body&& body, Otherwise&& otherwise,
              source_line where = {}) const {
    const cudaGraph_t* bodies =
        add_conditional({detail::access::inside(flag), cudaGraphCondTypeIf, 2}, where);
    record_body(bodies[0], body, where);
    record_body(bodies[1], otherwise, where);
  }

  /// Records a switch node of `count` bodies, of which the one that `choice` names runs once. The
  /// host calls `body(recorder, number)` for each. It has the same rules as `run_while`.
  ///
  /// @throws usage_error also if `count` is below 1.
  template <std::invocable<recorder&, int> Body>
  void run_switch(const selector& choice, int count, Body&& body, source_line where = {}) const {
    const cudaGraph_t* bodies =
        add_conditional({detail::access::inside(choice), cudaGraphCondTypeSwitch, count}, where);
    for (int number = 0; number < count; ++number) {
      const auto one = [&](recorder& inner) { body(inner, number); };
      record_body(bodies[number], one, where);
    }
  }

  /// Records `body` into a while node, which repeats for as long as `flag` is true. The host calls
  /// `body` once, with a recorder of its own.
  ///
  /// @pre `flag` was created in this capture or body.
  /// @throws usage_error if it was not, or if `body` enqueues work on an outer stream, or records a
  ///   host callback or an event node.
  ///
  /// ```cpp
  /// const cs::condition more = rec.make_condition(true);
  /// rec.run_while(more, [&](cs::recorder& loop) {
  ///   // ...
  ///   cs::launch(loop, {cs::blocks{1}, cs::threads{1}}, decide, s, bb * 1e-20, more);
  /// });
  /// ```
  template <std::invocable<recorder&> Body>
  void run_while(const condition& flag, Body&& body, source_line where = {}) const {
    record_body(*add_conditional({detail::access::inside(flag), cudaGraphCondTypeWhile}, where),
                body, where);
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

  // The graph under capture, and the nodes that the next recorded node will depend on.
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

  // Adds a conditional node at the current position, and returns its body graphs.
  [[nodiscard]] const cudaGraph_t* add_conditional(const detail::conditional_form& form,
                                                   source_line where) const {
    const capture_position at = position(where);
    detail::stream_access access(handle(), where);
    access.add_to_capture();
    cudaGraphNodeParams parameters = form.parameters(at.graph, where);
    cudaGraphNode_t added = nullptr;
    detail::require(CUDASAFE_CUDA13_NAME(cudaGraphAddNode, _v2)(&added, at.graph, at.dependencies,
                                                                at.edges, at.count, &parameters),
                    "adding a conditional node", where);
    contents_->has_conditional = true;
    detail::require(CUDASAFE_CUDA13_NAME(cudaStreamUpdateCaptureDependencies, _v2)(
                        handle().native, &added, nullptr, 1, cudaStreamSetCaptureDependencies),
                    "adding a conditional node", where);
    return parameters.conditional.phGraph_out;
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

  std::optional<stream> own_;  // A fork or a body records on a stream of its own.
  detail::graph_state* contents_;
};

/// Calls `body` once, and returns the work that it enqueued on the recorder, or on `stream`, as a
/// graph. The work does not run until the graph is launched. The capture ends even if `body`
/// throws.
///
/// @pre `stream` is not the legacy default stream and is not already capturing. No other thread is
///   enqueuing work on it.
/// @throws usage_error if a precondition is broken, or if a cudasafe call inside `body` failed and
///   `body` caught the exception.
/// @throws cuda_error if a raw CUDA call invalidated the capture.
///
/// ```cpp
/// cs::graph step = cs::capture(stream, [&](cs::recorder& rec) {
///   cs::launch(rec, cs::cover(y.size()), saxpy, 1.0f, x, y);
/// });
/// ```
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
