// The owner of an executable graph: launches and updates.
#pragma once

#include <cudasafe/graph/detail/exec_state.hpp>
#include <cudasafe/graph/graph_ref.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// These parameter types capture the caller's source line, as `stream_at` does. A function that ends
// in a parameter pack cannot take it as a default argument.
struct blocks_at {
  blocks_at(blocks given, source_line line = {}) noexcept : grid(given), where(line) {}
  blocks grid;
  source_line where;
};

struct config_at {
  config_at(const config& given, source_line line = {}) noexcept : shape(given), where(line) {}
  template <launch_option... Options>
  config_at(blocks_at at, threads block, Options... options) noexcept
      : shape(at.grid, block, options...), where(at.where) {}
  config shape;
  source_line where;
};

struct host_node_at {
  host_node_at(const host_node& given, source_line line = {}) noexcept
      : target(given), where(line) {}
  host_node target;
  source_line where;
};

// Never defined. They test whether a node is any `kernel_node` or any `fill_node`.
template <class... Parameters>
void accept_kernel_node(const kernel_node<Parameters...>&);
template <element T>
void accept_fill_node(const fill_node<T>&);

}  // namespace detail

/// Owns a `cudaGraphExec_t`. It keeps its graph, and everything that the graph's nodes use, alive
/// until it is destroyed and its launches have finished. An update affects only later launches, and
/// keeps the new arguments alive.
class graph_exec {
 public:
  CUDASAFE_MOVE_ONLY(graph_exec);

  /// Enqueues the graph on `stream`. The cost does not depend on how many buffers the graph uses.
  ///
  /// @pre `stream` is not capturing.
  /// @throws usage_error if it is, or if the exec has been moved from.
  /// @throws cuda_error if the launch fails.
  ///
  /// ```cpp
  /// cs::graph_exec exec = graph.instantiate();
  /// exec.launch(stream);
  /// ```
  void launch(stream_ref stream, source_line where = {}) const {
    submit(stream, "launching a graph", where, [&](detail::submission& work) {
      work.declare({detail::operation_kind::graph});
      return state_->launch(work, [&] { return cudaGraphLaunch(state_->native, work.stream()); });
    });
    detail::process_state<detail::diagnostics>().note_launch("a graph", where);
  }
  CUDASAFE_REFUSE("a graph_exec cannot be launched under capture; embed its graph with add_child")
  void launch(const recorder&) const;

  /// Uploads the graph to the device without running it, so that the first launch is faster.
  void upload(stream_ref stream, source_line where = {}) const {
    submit(stream, "uploading a graph", where, [&](const detail::submission& work) {
      return cudaGraphUpload(state_->native, work.stream());
    });
  }

  /// Updates the parameters of all nodes from `source`, as `cudaGraphExecUpdate` does.
  ///
  /// @pre `source` has the same topology as the graph that was instantiated.
  /// @throws usage_error if CUDA cannot apply the update. The message gives the reason.
  void update(const graph& source, source_line where = {});

  /// Sets a kernel node's launch config and arguments, which are checked as by `launch`.
  ///
  /// @pre `target` was in the graph when it was instantiated. The cluster size and the cooperative
  ///   option stay the same. If the node was added with an empty grid, the new grid is empty too.
  /// @throws usage_error if a precondition is broken, or a check fails.
  ///
  /// ```cpp
  /// exec.update_kernel(second, cs::cover(y.size()), y, 20);
  /// ```
  template <class... Parameters, class... Arguments>
  void update_kernel(const kernel_node<Parameters...>& target, const detail::config_at& at,
                     Arguments&&... arguments) {
    const auto& original = detail::access::inside(target);
    require_same_options(original.shape, detail::access::inside(at.shape), at.where);
    const updater apply(*this, target, at.where);
    const auto use = [&](const detail::kernel_call& call) {
      detail::with_kernel_work(call, apply.state.home, std::cref(apply));
    };
    detail::with_kernel_call(at.shape, original.kernel, at.where, use, arguments...);
  }

  /// Sets a copy node's source and destination. Each must be in the same kind of memory as before.
  template <class From, class To>
  void update_copy(const copy_node& target, From&& from, To&& to, source_line where = {}) {
    const updater apply(*this, target, where);
    detail::with_copy_work(from, to, apply.state.home.device, where, std::cref(apply));
  }

  /// Sets a fill node's destination and value.
  template <element T, detail::flat_range To>
  void update_fill(const fill_node<T>& target, To&& to, const std::type_identity_t<T>& value,
                   source_line where = {}) {
    static_assert(detail::require_fill_target<To>() &&
                  detail::require_copyable<T, detail::flat_element<To>>());
    const updater apply(*this, target, where);
    detail::with_fill_work(detail::endpoint_at(to, where), value, apply.state.home.device, where,
                           std::cref(apply));
  }

  /// Sets a host node's function and the buffers that it receives.
  template <std::move_constructible Function, class... Buffers>
  void update_host(const detail::host_node_at& at, Function function, Buffers&&... buffers) {
    set(at.target, detail::host_work(at.where, std::move(function), buffers...), at.where);
  }

  /// Sets the event that a record node records.
  void update_event(const record_node& target, event& point, source_line where = {}) {
    set(target, detail::event_work(cudaGraphNodeTypeEventRecord, point, where), where);
  }

  /// Sets the event that a wait node waits for.
  void update_event(const wait_node& target, const event& point, source_line where = {}) {
    set(target, detail::event_work(cudaGraphNodeTypeWaitEvent, point, where), where);
  }

  /// Updates a child node's parameters from `child`, which must have the same topology.
  void update_child(const child_node& target, graph_ref child, source_line where = {}) {
    detail::node_work work = detail::child_work(detail::access::inside(child), where);
    const updater apply(*this, target, where);
    apply(work);
    const graph_ref embedded = target.child();
    apply.state.enable_nodes_in(detail::access::inside(embedded).native, where);
  }

#define CUDASAFE_WRONG_KIND(name, ...)                                                  \
  template <std::derived_from<node> Node, class... Rest>                                \
    requires(!(__VA_ARGS__))                                                            \
  CUDASAFE_REFUSE("the node is of another kind; call the update_ function for its own") \
  void name(const Node&, Rest&&...)
  CUDASAFE_WRONG_KIND(update_kernel, requires(Node given) { detail::accept_kernel_node(given); });
  CUDASAFE_WRONG_KIND(update_fill, requires(Node given) { detail::accept_fill_node(given); });
  CUDASAFE_WRONG_KIND(update_copy, std::same_as<Node, copy_node>);
  CUDASAFE_WRONG_KIND(update_host, std::same_as<Node, host_node>);
  CUDASAFE_WRONG_KIND(update_child, std::same_as<Node, child_node>);
  CUDASAFE_WRONG_KIND(update_event, detail::one_of<Node, record_node, wait_node>);
#undef CUDASAFE_WRONG_KIND

  /// The CUDA handle, which the exec still owns. Raw launches through it are not tracked, so they
  /// keep nothing alive.
  [[nodiscard]] cudaGraphExec_t native(source_line where = {}) const {
    state(where).expose();
    return state_->native;
  }

 private:
  friend struct detail::access;

  // Applies one update to a node. The graph's context is current for as long as it lives.
  struct updater {
    updater(const graph_exec& exec, const node& which, source_line line)
        : state(exec.state(line)),
          guard(state.home, line),
          target(detail::access::inside(which)),
          where(line) {}
    void operator()(detail::node_work& work) const { state.update(target, work, where); }

    detail::exec_state& state;
    detail::context_guard guard;
    detail::node_location target;
    source_line where;
  };

  graph_exec(detail::graph_state& source, detail::token key, source_line where)
      : state_(detail::owner<detail::exec_state>::make(source, key)) {
    state_->instantiate(source, where);
  }

  [[nodiscard]] detail::exec_state& state(source_line where) const {
    return state_.checked("graph_exec", where);
  }

  void set(const node& target, detail::node_work work, source_line where) const {
    updater(*this, target, where)(work);
  }

  template <std::invocable<detail::submission&> Call>
  void submit(stream_ref stream, const char* operation, source_line where, Call call) const {
    (void)state(where);
    detail::resource_refs used;
    used.add(state_.key());
    detail::submission work(detail::handle_of(stream), used, detail::work_kind::other, where);
    work.refuse_capture(
        "a graph_exec cannot be launched under capture; embed its graph with add_child");
    detail::require(call(work), operation, where);
  }

  static void require_same_options(const detail::launch_shape& before,
                                   const detail::launch_shape& now, source_line where) {
    if (before.cooperative != now.cooperative || before.cluster.x != now.cluster.x ||
        before.cluster.y != now.cluster.y || before.cluster.z != now.cluster.z) {
      detail::fail("an update cannot change a kernel's cluster, or whether it is cooperative", {},
                   where);
    }
  }

  detail::owner<detail::exec_state> state_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI
