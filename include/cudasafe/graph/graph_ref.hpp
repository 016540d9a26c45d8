#pragma once

#include <cudasafe/graph/condition.hpp>
#include <cudasafe/graph/detail/editing.hpp>
#include <functional>
#include <string>

namespace cudasafe::inline CUDASAFE_ABI {

class graph;
class child_node;
class conditional_node;

/// Names a graph, or a child or body inside one, and adds nodes to it. It owns nothing, and throws
/// `usage_error` once the outermost graph is gone. That graph keeps all that the nodes refer to.
class graph_ref {
 public:
  /// Adds a kernel launch. The arguments are checked as by `launch`.
  template <class... Parameters, class... Arguments>
  kernel_node<Parameters...> add_kernel(const after& dependencies, const config& shape,
                                        void (*kernel)(Parameters...), Arguments&&... arguments) {
    detail::node_adder add(inside_, dependencies);
    const auto use = [&](const detail::kernel_call& call) {
      detail::with_kernel_work(call, add.state.home, std::ref(add));
    };
    detail::with_kernel_call(shape, kernel, add.where, use, arguments...);
    return detail::access::make_on_host<kernel_node<Parameters...>>(add.added, kernel,
                                                                    detail::access::inside(shape));
  }

  /// Adds a copy between buffers or views.
  template <class From, class To>
  copy_node add_copy(const after& dependencies, From&& from, To&& to) {
    detail::node_adder add(inside_, dependencies);
    detail::with_copy_work(from, to, add.state.home.device, add.where, std::ref(add));
    return detail::access::make_on_host<copy_node>(add.added);
  }

  /// Adds a fill of a buffer or view.
  template <detail::flat_range To, class T = std::remove_const_t<detail::flat_element<To>>>
  fill_node<T> add_fill(const after& dependencies, To&& to, const std::type_identity_t<T>& value) {
    detail::node_adder add(inside_, dependencies);
    if constexpr (detail::require_fill_target<To>()) {
      detail::with_fill_work(detail::endpoint_at(to, add.where), value, add.state.home.device,
                             add.where, std::ref(add));
    }
    return detail::access::make_on_host<fill_node<T>>(add.added);
  }

  /// Adds a host function, which runs as with `call_on_host`.
  template <std::move_constructible Function, class... Buffers>
  host_node add_host(const after& dependencies, Function function, Buffers&&... buffers) {
    return detail::access::make_on_host<host_node>(add(
        dependencies, detail::host_work(line_of(dependencies), std::move(function), buffers...)));
  }

  /// Adds a node that records `point`.
  record_node add_record(const after& dependencies, event& point) {
    return detail::access::make_on_host<record_node>(
        add(dependencies,
            detail::event_work(cudaGraphNodeTypeEventRecord, point, line_of(dependencies))));
  }

  /// Adds a node that waits for `point`.
  wait_node add_wait(const after& dependencies, const event& point) {
    return detail::access::make_on_host<wait_node>(
        add(dependencies,
            detail::event_work(cudaGraphNodeTypeWaitEvent, point, line_of(dependencies))));
  }

  /// Adds a node that does nothing, to join others.
  node add_empty(const after& dependencies) {
    return detail::access::make_on_host<node>(
        add(dependencies, {.keep_alive = {}, .empty = true, .attributes = {}}));
  }

  /// Adds a copy of `child` as it is now. It may be empty, and may be destroyed afterwards.
  child_node add_child(const after& dependencies, graph_ref child);

  /// A flag for one if or while node of this graph, which is `initial` at the start of each launch.
  [[nodiscard]] condition make_condition(bool initial, source_line where = {}) {
    return detail::make_condition(inside_.native, detail::state_of(inside_, where).home, initial,
                                  where);
  }

  /// Adds a node whose body runs once if `flag` is set.
  conditional_node add_if(const after& dependencies, const condition& flag);
  /// Adds a node whose body runs for as long as `flag` is set.
  conditional_node add_while(const after& dependencies, const condition& flag);

  /// Makes `second` run after `first`. Throws `usage_error` if that closes a cycle.
  void add_edge(const node& first, const node& second, source_line where = {}) {
    detail::add_edge(inside_, first, second, where);
  }
  /// The same as `add_edge`, under the name that CUDA uses.
  void add_dependency(const node& first, const node& second, source_line where = {}) {
    add_edge(first, second, where);
  }

  /// The number of nodes, not counting those inside children and bodies.
  [[nodiscard]] index64 size(source_line where = {}) const {
    const detail::context_guard guard(detail::state_of(inside_, where).home, where);
    return detail::node_count(inside_.native, where);
  }

  /// An independent graph with the same nodes.
  [[nodiscard]] graph clone(source_line where = {}) const;

  /// Writes the graph to a file in Graphviz's DOT format.
  void write_dot(const std::string& path, source_line where = {}) const {
    const detail::context_guard guard(detail::state_of(inside_, where).home, where);
    detail::require(
        cudaGraphDebugDotPrint(inside_.native, path.c_str(), cudaGraphDebugDotFlagsVerbose),
        "writing a graph", where, {{"path", path.c_str()}});
  }

  CUDASAFE_REFUSE(
      "a graph must be instantiated before it is launched; call instantiate().launch(stream)")
  void launch(stream_ref) const;
  CUDASAFE_REFUSE(
      "this handle is borrowed, and its parent destroys it; clone() gives a graph of your own")
  cudaGraph_t native() const;
  CUDASAFE_REFUSE(
      "this handle is borrowed, and its owner destroys it; clone() gives a graph of your own")
  operator cudaGraph_t() const;

 protected:
  explicit graph_ref(const detail::graph_location& location) noexcept : inside_(location) {}

 private:
  friend struct detail::access;

  static source_line line_of(const after& dependencies) noexcept {
    return detail::access::inside(dependencies).where;
  }

  detail::node_location add(const after& dependencies, detail::node_work work) {
    detail::node_adder adder(inside_, dependencies);
    adder(work);
    return adder.added;
  }

  [[nodiscard]] graph_ref nested(const detail::graph_state& state, cudaGraph_t inner,
                                 bool in_body) const {
    state.handle->parent_of[detail::word_of(inner)] = detail::word_of(inside_.native);
    return graph_ref({inner, inside_.root, in_body});
  }

  conditional_node add_conditional(const after& dependencies, const condition& flag,
                                   cudaGraphConditionalNodeType type);

  detail::graph_location inside_;
};

/// A node that runs an embedded graph.
class child_node : public node {
 public:
  /// The embedded graph, which its parent owns. An empty child has one node that does nothing.
  [[nodiscard]] graph_ref child() const noexcept { return embedded_; }

 private:
  friend struct detail::access;
  child_node(const detail::node_location& location, graph_ref embedded) noexcept
      : node(location), embedded_(embedded) {}

  graph_ref embedded_;
};

/// An if or while node.
class conditional_node : public node {
 public:
  /// The body, to add nodes to. It starts with one that does nothing.
  [[nodiscard]] graph_ref body() const noexcept { return body_; }

 private:
  friend struct detail::access;
  conditional_node(const detail::node_location& location, graph_ref body) noexcept
      : node(location), body_(body) {}

  graph_ref body_;
};

inline child_node graph_ref::add_child(const after& dependencies, graph_ref child) {
  detail::node_work work = detail::child_work(child.inside_, line_of(dependencies));
  detail::node_adder adder(inside_, dependencies);
  adder(work);
  cudaGraph_t embedded = nullptr;
  detail::require(cudaGraphChildGraphNodeGetGraph(adder.added.native, &embedded),
                  "finding a child graph", adder.where);
  return detail::access::make_on_host<child_node>(adder.added,
                                                  nested(adder.state, embedded, inside_.in_body));
}

inline conditional_node graph_ref::add_conditional(const after& dependencies, const condition& flag,
                                                   cudaGraphConditionalNodeType type) {
  detail::node_adder adder(inside_, dependencies);
  detail::node_work work{
      .parameters = detail::conditional_parameters(inside_.native, flag, type, adder.where),
      .keep_alive = {},
      .attributes = {}};
  adder(work);
  adder.state.has_conditional = true;
  cudaGraph_t body = work.parameters.conditional.phGraph_out[0];
  detail::pad_if_empty(body, adder.where);
  return detail::access::make_on_host<conditional_node>(adder.added,
                                                        nested(adder.state, body, true));
}

inline conditional_node graph_ref::add_if(const after& dependencies, const condition& flag) {
  return add_conditional(dependencies, flag, cudaGraphCondTypeIf);
}

inline conditional_node graph_ref::add_while(const after& dependencies, const condition& flag) {
  return add_conditional(dependencies, flag, cudaGraphCondTypeWhile);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
