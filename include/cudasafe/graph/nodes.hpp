// The nodes of a hand-built graph, typed by kind.
#pragma once

#include <cudasafe/graph/detail/graph_state.hpp>
#include <cudasafe/launch/config.hpp>
#include <cudasafe/memory/device_ptr.hpp>
#include <initializer_list>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

struct node_place {
  cudaGraphNode_t native = nullptr;
  graph_place parent;
  std::size_t number = 0;    // in the outermost graph's node_order
  std::size_t bundle = 0;    // a position in what that graph keeps
  bool placeholder = false;  // its work was empty, so an empty node stands in
};

}  // namespace detail

/// Names a node of any kind. A plain value, which owns nothing.
class node {
 protected:
  friend class graph_ref;
  explicit node(const detail::node_place& place) noexcept : inside_(place) {}

 private:
  friend struct detail::access;
  detail::node_place inside_;
};

/// A node that launches a kernel with these parameters.
template <class... Parameters>
class kernel_node : public node {
  friend class graph_ref;
  friend class graph_exec;
  kernel_node(const detail::node_place& place, void (*kernel)(Parameters...),
              const detail::launch_shape& shape) noexcept
      : node(place), kernel_(kernel), shape_(shape) {}

  void (*kernel_)(Parameters...);
  detail::launch_shape shape_;
};

/// A node that copies.
class copy_node : public node {
  friend class graph_ref;
  explicit copy_node(const detail::node_place& place) noexcept : node(place) {}
};

/// A node that fills elements of type `T`.
template <element T>
class fill_node : public node {
  friend class graph_ref;
  explicit fill_node(const detail::node_place& place) noexcept : node(place) {}
};

/// A node that calls a host function.
class host_node : public node {
  friend class graph_ref;
  explicit host_node(const detail::node_place& place) noexcept : node(place) {}
};

/// A node that records an event.
class record_node : public node {
  friend class graph_ref;
  explicit record_node(const detail::node_place& place) noexcept : node(place) {}
};

/// A node that waits for an event.
class wait_node : public node {
  friend class graph_ref;
  explicit wait_node(const detail::node_place& place) noexcept : node(place) {}
};

/// The nodes that a new node runs after: `{}`, `{a, b}` or a vector.
class after {
 public:
  /// None.
  after(source_line where = {}) noexcept : inside_{{}, where} {}
  /// Those listed.
  after(std::initializer_list<node> nodes, source_line where = {}) : inside_{nodes, where} {}
  /// Those in a vector.
  after(std::vector<node> nodes, source_line where = {}) : inside_{std::move(nodes), where} {}

 private:
  friend struct detail::access;
  struct {
    std::vector<node> nodes;
    source_line where;
  } inside_;
};

namespace detail {

inline const node_place& member_of(const graph_place& graph, const node& candidate,
                                   source_line where) {
  const node_place& place = access::inside(candidate);
  if (place.parent.root != graph.root || place.parent.native != graph.native) {
    fail("the node belongs to another graph", {}, where);
  }
  return place;
}

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
