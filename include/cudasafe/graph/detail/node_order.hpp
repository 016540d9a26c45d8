// Incremental cycle detection: keeps a copy of a graph's edges and a topological order, so that
// adding an edge does not search the whole graph.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cudasafe/core/version.hpp>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Nodes are numbered from 0. Their ranks always form a topological order, so an edge from a lower
// rank to a higher one cannot close a cycle and needs no search.
class node_order {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return nodes_.size(); }

  std::size_t add_node() {
    nodes_.push_back({.rank = ++highest_rank_});
    return nodes_.size() - 1;
  }

  // Walks the two nodes' edge lists together, so the cost is the length of the shorter list.
  [[nodiscard]] bool has_edge(std::size_t first, std::size_t second) const noexcept {
    std::size_t out = nodes_[first].edges[forward];
    std::size_t in = nodes_[second].edges[backward];
    for (; out != none && in != none; out = edges_[out].next, in = edges_[in].next) {
      if (edges_[out].target == second || edges_[in].target == first) return true;
    }
    return false;
  }

  // Reorders the ranks so that `first` comes before `second`. Returns false if that is impossible,
  // because `first` depends on `second` or is the same node.
  bool put_before(std::size_t first, std::size_t second) {
    if (nodes_[first].rank < nodes_[second].rank) return true;
    if (first == second) return false;
    // Search the descendants of `second` and the ancestors of `first` in turns. The set that is
    // complete first moves: descendants to the end of the order, or ancestors to the start.
    ++searches_;
    search sides[] = {start_search(second, forward), start_search(first, backward)};
    for (std::size_t turn = 0;; turn ^= 1) {
      search& side = sides[turn];
      if (!step(side)) return move_to_end(side), true;
      if (side.found.back() == sides[turn ^ 1].found.front()) return false;
    }
  }

  // `first` must rank before `second`.
  void add_edge(std::size_t first, std::size_t second) {
    edges_.push_back({second, std::exchange(nodes_[first].edges[forward], edges_.size())});
    edges_.push_back({first, std::exchange(nodes_[second].edges[backward], edges_.size())});
  }

 private:
  enum direction : std::uint8_t { forward, backward };
  static constexpr std::size_t none = SIZE_MAX;

  struct vertex {
    std::int64_t rank;
    std::size_t edges[2] = {none, none};  // The heads of the outgoing and incoming lists.
    std::uint64_t last_search[2] = {};
  };

  struct edge {
    std::size_t target;
    std::size_t next;
  };

  struct search {
    direction along;
    std::vector<std::size_t> found;
    std::size_t expanded;  // The index in `found` of the node whose edges are being followed.
    std::size_t edge;
  };

  search start_search(std::size_t start, direction along) {
    nodes_[start].last_search[along] = searches_;
    return {along, {start}, 0, nodes_[start].edges[along]};
  }

  // Follows one edge. Returns false if the search is complete.
  bool step(search& side) {
    while (side.edge == none) {
      if (++side.expanded == side.found.size()) return false;
      side.edge = nodes_[side.found[side.expanded]].edges[side.along];
    }
    const std::size_t target = edges_[side.edge].target;
    side.edge = edges_[side.edge].next;
    if (std::exchange(nodes_[target].last_search[side.along], searches_) != searches_)
      side.found.push_back(target);
    return true;
  }

  void move_to_end(search& side) {
    const std::int64_t sign = side.along == forward ? 1 : -1;
    std::ranges::sort(side.found, {}, [&](std::size_t node) { return sign * nodes_[node].rank; });
    for (const std::size_t node : side.found)
      nodes_[node].rank = side.along == forward ? ++highest_rank_ : --lowest_rank_;
  }

  std::vector<vertex> nodes_;
  std::vector<edge> edges_;
  std::int64_t highest_rank_ = 0;
  std::int64_t lowest_rank_ = 0;
  std::uint64_t searches_ = 0;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
