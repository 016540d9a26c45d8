// Typed handles to the nodes of a graph that is built node by node, and lists of dependencies.
#pragma once

#include <cudasafe/graph/detail/graph_state.hpp>
#include <cudasafe/launch/config.hpp>
#include <cudasafe/memory/device_ptr.hpp>
#include <initializer_list>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// Identifies a node, both to CUDA and in the outermost graph's state.
struct node_location {
  cudaGraphNode_t native = nullptr;
  graph_location parent;
  std::size_t number = 0;            // The node's index in `graph_state::order`.
  std::size_t keep_alive_index = 0;  // Its position among the resources that the graph keeps.
  bool placeholder = false;          // The work was empty, so this is really an empty node.
};

}  // namespace detail

/// A handle to a node of any kind. It can be copied, and owns nothing.
class node {
 protected:
  explicit node(const detail::node_location& location) noexcept : inside_(location) {}

 private:
  friend struct detail::access;
  detail::node_location inside_;
};

/// A node that launches a kernel with these parameters.
template <class... Parameters>
class kernel_node : public node {
  friend struct detail::access;
  kernel_node(const detail::node_location& location, void (*kernel)(Parameters...),
              const detail::launch_shape& shape) noexcept
      : node(location), inside_{kernel, shape} {}

  // This hides the base's member. To reach the node's location, convert to `node` first.
  struct {
    void (*kernel)(Parameters...);
    detail::launch_shape shape;
  } inside_;
};

/// A node that copies memory.
class copy_node : public node {
  friend struct detail::access;
  explicit copy_node(const detail::node_location& location) noexcept : node(location) {}
};

/// A node that fills elements of type `T`.
template <element T>
class fill_node : public node {
  friend struct detail::access;
  explicit fill_node(const detail::node_location& location) noexcept : node(location) {}
};

/// A node that calls a host function.
class host_node : public node {
  friend struct detail::access;
  explicit host_node(const detail::node_location& location) noexcept : node(location) {}
};

/// A node that records an event.
class record_node : public node {
  friend struct detail::access;
  explicit record_node(const detail::node_location& location) noexcept : node(location) {}
};

/// A node that waits for an event.
class wait_node : public node {
  friend struct detail::access;
  explicit wait_node(const detail::node_location& location) noexcept : node(location) {}
};

/// The dependencies of a new node. Write `{}` or `{a, b}`, or pass a `std::vector<node>`.
class after {
 public:
  /// No dependencies.
  after(source_line where = {}) noexcept : inside_{{}, where} {}
  /// Depends on the listed nodes.
  after(std::initializer_list<node> nodes, source_line where = {}) : inside_{nodes, where} {}
  /// Depends on the nodes in a vector.
  after(std::vector<node> nodes, source_line where = {}) : inside_{std::move(nodes), where} {}

 private:
  friend struct detail::access;
  struct {
    std::vector<node> nodes;
    source_line where;
  } inside_;
};

namespace detail {

// Throws unless `candidate` is a node of `graph` itself.
inline const node_location& location_in(const graph_location& graph, const node& candidate,
                                        source_line where) {
  const node_location& location = access::inside(candidate);
  if (location.parent.root != graph.root || location.parent.native != graph.native) {
    fail("the node belongs to another graph", {}, where);
  }
  return location;
}

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
