// Finds races between the branches of one graph. The order is read from the graph itself, so it
// includes the edges that raw calls added.
#pragma once

#include <cudasafe/detail/sanitizer/reports.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The work of one capture, or the nodes of one graph. Its lock covers only queries of that graph.
class graph_races {
 public:
  // Checks work that will depend on `start`, and returns its reports. Unless there are some and the
  // program `stops` at them, the work is added.
  std::vector<std::string> add_captured(const footprint& reached, const capture_frontier& start,
                                        const std::shared_ptr<work_record>& work, bool stops) {
    const scoped_lock lock(mutex_);
    const std::vector<std::string> reports =
        check(captured_, reached, *work, operation_race::place::capture,
              [&](const work_record& earlier) { return earlier.nodes.may_precede(start); });
    if (reports.empty() || !stops) add(captured_, reached, work);
    return reports;
  }

  // `holder` keeps the node's arguments, and the graph keeps it.
  void add_node(cudaGraph_t parent, resource& holder, std::shared_ptr<work_record> work) {
    const scoped_lock lock(mutex_);
    nodes_.push_back({parent, &holder, std::move(work)});
  }

  // Compares each node with the others in the same graph, child or body.
  std::vector<std::string> check_nodes() {
    const scoped_lock lock(mutex_);
    std::vector<std::string> reports;
    std::unordered_map<cudaGraph_t, graph_histories> histories;
    footprint reached;
    for (const std::size_t position : in_running_order()) {
      const added_node& node = nodes_[position];
      reached.read(*node.holder);
      const capture_frontier& own = node.work->nodes;
      const auto is_ordered = [&](const work_record& other) {
        return other.nodes.may_precede(own);
      };
      graph_histories& siblings = histories[node.parent];
      reports = check(siblings, reached, *node.work, operation_race::place::graph, is_ordered,
                      std::move(reports));
      add(siblings, reached, node.work);
    }
    return reports;
  }

 private:
  struct added_node {
    cudaGraph_t parent;
    resource* holder;
    std::shared_ptr<work_record> work;
  };

  // Positions in `nodes_`, each after all that its node depends on. A history needs that order, and
  // add_edge can put a node before an older one.
  [[nodiscard]] std::vector<std::size_t> in_running_order() const {
    struct visit {
      std::uint64_t node;
      bool is_expanded;
    };
    std::vector<visit> stack;
    word_map places;
    for (std::size_t place = nodes_.size(); place > 0; --place) {
      stack.push_back({nodes_[place - 1].work->nodes.nodes()[0], false});
      places[stack.back().node] = place;
    }
    std::vector<std::size_t> order;
    for (word_map seen; !stack.empty();) {
      const auto [node, is_expanded] = stack.back();
      stack.pop_back();
      if (is_expanded && places.get(node) != 0) order.push_back(places.get(node) - 1);
      if (std::exchange(seen[node], 1) != 0) continue;
      stack.push_back({node, true});
      word_map earlier;
      capture_frontier::add_dependencies(pointer_in<CUgraphNode_st>(node), earlier);
      for (const word_map::entry& each : earlier) stack.push_back({each.key, false});
    }
    return order;
  }

  // Adds at most one report to `reports`.
  template <std::predicate<const work_record&> IsOrdered>
  static std::vector<std::string> check(graph_histories& histories, const footprint& reached,
                                        const work_record& work, operation_race::place found,
                                        IsOrdered is_ordered,
                                        std::vector<std::string> reports = {}) {
    constexpr std::size_t most_reports = 64;
    const std::size_t most = std::min(reports.size() + 1, most_reports);
    for (const resource_access& next : reached.accesses) {
      const auto judge = [&](const access_history::entry& earlier, bool certain) {
        if (reports.size() < most && certain && earlier.work->is_enqueued() &&
            !is_ordered(*earlier.work))
          reports.push_back(operation_race{earlier, next}.text(work, found));
      };
      histories.of(*next.item).for_each_conflict(next.touched, work.lane, judge);
    }
    return reports;
  }

  // Nothing in a graph ends while it is being built, so old work is simply forgotten.
  static void add(graph_histories& histories, const footprint& reached,
                  const std::shared_ptr<work_record>& work) {
    constexpr std::size_t remembered = 192;
    for (const resource_access& next : reached.accesses) {
      access_history& history = histories.of(*next.item);
      const std::vector<access_history::entry>& entries = history.entries();
      const std::uint64_t oldest =
          entries.size() > remembered ? entries[entries.size() - remembered].work->number : 0;
      history.add(next.touched, work,
                  [&](const work_record& earlier) { return earlier.number < oldest; });
    }
  }

  mutex mutex_;
  graph_histories captured_;
  std::vector<added_node> nodes_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
