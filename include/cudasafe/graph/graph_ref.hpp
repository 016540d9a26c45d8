// A non-owning reference to a graph, and the functions that add nodes to it.
#pragma once

#include <cudasafe/graph/condition.hpp>
#include <cudasafe/graph/detail/editing.hpp>
#include <functional>
#include <string>

namespace cudasafe::inline CUDASAFE_ABI {

class graph;
class child_node;
class conditional_node;

/// A non-owning reference to a graph, or to a child graph or conditional body inside one. The
/// outermost graph keeps alive everything that the added nodes use. Once that graph has been
/// destroyed, the members throw `usage_error`.
class graph_ref {
 public:
  /// Adds a kernel node. The config and arguments are checked as by `launch`, and the config's
  /// `dependent` option is ignored.
  ///
  /// @pre All `dependencies` are nodes of this graph.
  /// @throws usage_error if one is not, or if a check fails.
  ///
  /// ```cpp
  /// const auto first = graph.add_fill({}, x, 1);
  /// const auto second = graph.add_kernel({first}, cs::cover(x.size()), add<int>, x, 10);
  /// ```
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

  template <class Kernel = detail::unresolved, class... Arguments>
    requires(detail::refuse_unresolved<Kernel, Arguments...>())
  kernel_node<> add_kernel(const after&, const config&, Kernel, Arguments&&...);

  /// Adds a node that copies between buffers or spans. Pageable host memory does not compile.
  ///
  /// @pre `from` and `to` have the same length, and do not overlap.
  /// @throws usage_error if that does not hold, or if a dependency belongs to another graph.
  ///
  /// ```cpp
  /// const auto copy = graph.add_copy({}, values, pinned);
  /// ```
  template <class From, class To>
  copy_node add_copy(const after& dependencies, From&& from, To&& to) {
    detail::node_adder add(inside_, dependencies);
    detail::with_copy_work(from, to, add.state.home.device, add.where, std::ref(add));
    return detail::access::make_on_host<copy_node>(add.added);
  }

  /// Adds a node that sets every element of a buffer or span to `value`.
  template <detail::flat_range To, class T = std::remove_const_t<detail::flat_element<To>>>
  fill_node<T> add_fill(const after& dependencies, To&& to, const std::type_identity_t<T>& value) {
    detail::node_adder add(inside_, dependencies);
    if constexpr (detail::require_fill_target<To>()) {
      detail::with_fill_work(detail::endpoint_at(to, add.where), value, add.state.home.device,
                             add.where, std::ref(add));
    }
    return detail::access::make_on_host<fill_node<T>>(add.added);
  }

  /// Adds a host node, which calls `function` under the rules of `call_on_host`.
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

  /// Adds an empty node, which is useful for joining several branches.
  node add_empty(const after& dependencies) {
    return detail::access::make_on_host<node>(
        add(dependencies, {.keep_alive = {}, .empty = true, .attributes = {}}));
  }

  /// Adds a child graph node that holds a clone of `child`. The child may be empty, and may be
  /// changed or destroyed afterward.
  ///
  /// @pre `child` has no if or while node.
  /// @throws usage_error if it has one, or if a dependency belongs to another graph.
  ///
  /// ```cpp
  /// const cs::child_node nothing = parent->add_child({}, cs::graph());
  /// parent->add_child({nothing}, *child);
  /// ```
  child_node add_child(const after& dependencies, graph_ref child);

  /// Creates the condition for one if or while node of this graph. It is reset to `initial` at the
  /// start of each launch.
  [[nodiscard]] condition make_condition(bool initial, source_line where = {}) {
    return detail::make_control<condition>(inside_.native, detail::state_of(inside_, where).home,
                                           initial ? 1 : 0, where);
  }

  /// Creates the selector for one switch node of this graph, in the same way.
  [[nodiscard]] selector make_selector(index64 initial, source_line where = {}) {
    return detail::make_control<selector>(inside_.native, detail::state_of(inside_, where).home,
                                          detail::selector_value(initial), where);
  }

  /// Adds an if node, whose body runs once if `flag` is true. `flag` must come from this graph.
  conditional_node add_if(const after& dependencies, const condition& flag);
  /// Adds an if node with two bodies. The second runs once if `flag` is false.
  conditional_node add_if_else(const after& dependencies, const condition& flag);
  /// Adds a switch node with `count` bodies, of which the one that `choice` names runs once.
  conditional_node add_switch(const after& dependencies, const selector& choice, index64 count);
  /// Adds a while node, whose body repeats for as long as `flag` is true. `flag` must come from
  /// this graph.
  conditional_node add_while(const after& dependencies, const condition& flag);

  /// Makes `second` depend on `first`. Adding an existing edge does nothing.
  ///
  /// @throws usage_error if the edge would close a cycle, or if a node belongs to another graph.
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

  /// Returns an independent graph with the same nodes, which use the same buffers.
  ///
  /// @throws usage_error if the outermost graph has an if or while node.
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

  // Returns a reference to a child or body of this graph, and records this graph as its parent.
  [[nodiscard]] graph_ref nested(const detail::graph_state& state, cudaGraph_t inner,
                                 bool in_body) const {
    state.handle->parent_of[detail::word_of(inner)] = detail::word_of(inside_.native);
    return graph_ref({inner, inside_.root, in_body});
  }

  conditional_node add_conditional(const after& dependencies, const detail::conditional_form& form);

  detail::graph_location inside_;
};

/// A node that runs a child graph.
class child_node : public node {
 public:
  /// The child graph, which its parent owns. A child that was added empty has one empty node.
  [[nodiscard]] graph_ref child() const noexcept { return embedded_; }

 private:
  friend struct detail::access;
  child_node(const detail::node_location& location, graph_ref embedded) noexcept
      : node(location), embedded_(embedded) {}

  graph_ref embedded_;
};

/// An if, while or switch node.
class conditional_node : public node {
 public:
  /// The body graph, to which you add the conditional work. It starts with one empty node.
  [[nodiscard]] graph_ref body() const noexcept { return first_; }

  /// One of several bodies, counting from 0. That of an else is 1.
  /// @throws usage_error if there is no such body, or the graph has been destroyed.
  [[nodiscard]] graph_ref body(index64 number, source_line where = {}) const {
    detail::expect(number >= 0 && number < count_, "the node has no such body", {"body", number},
                   {"bodies", count_}, where);
    graph_ref chosen = first_;
    detail::graph_location& location = detail::access::inside(chosen);
    detail::state_of(location, where);
    location.native = bodies_[number.value()];
    return chosen;
  }

 private:
  friend struct detail::access;
  conditional_node(const detail::node_location& location, graph_ref first,
                   const cudaConditionalNodeParams& made) noexcept
      : node(location), first_(first), bodies_(made.phGraph_out), count_(made.size) {}

  graph_ref first_;
  const cudaGraph_t* bodies_;  // CUDA keeps these for as long as the node exists.
  index64 count_;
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

inline conditional_node graph_ref::add_conditional(const after& dependencies,
                                                   const detail::conditional_form& form) {
  detail::node_adder adder(inside_, dependencies);
  detail::node_work work{.parameters = form.parameters(inside_.native, adder.where),
                         .keep_alive = {},
                         .attributes = {}};
  adder(work);
  adder.state.has_conditional = true;
  const cudaConditionalNodeParams& made = work.parameters.conditional;
  const auto prepare = [&](unsigned number) {
    detail::pad_if_empty(made.phGraph_out[number], adder.where);
    return nested(adder.state, made.phGraph_out[number], true);
  };
  for (unsigned number = 1; number < made.size; ++number) prepare(number);
  return detail::access::make_on_host<conditional_node>(adder.added, prepare(0), made);
}

inline conditional_node graph_ref::add_if(const after& dependencies, const condition& flag) {
  return add_conditional(dependencies, {detail::access::inside(flag), cudaGraphCondTypeIf});
}

inline conditional_node graph_ref::add_if_else(const after& dependencies, const condition& flag) {
  return add_conditional(dependencies, {detail::access::inside(flag), cudaGraphCondTypeIf, 2});
}

inline conditional_node graph_ref::add_switch(const after& dependencies, const selector& choice,
                                              index64 count) {
  return add_conditional(dependencies,
                         {detail::access::inside(choice), cudaGraphCondTypeSwitch, count});
}

inline conditional_node graph_ref::add_while(const after& dependencies, const condition& flag) {
  return add_conditional(dependencies, {detail::access::inside(flag), cudaGraphCondTypeWhile});
}

}  // namespace cudasafe::inline CUDASAFE_ABI
