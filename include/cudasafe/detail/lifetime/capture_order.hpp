// Where in a capture a buffer is used, so that temporaries that never overlap can share memory.
// The order is read from the graph itself, which also shows the waits that raw calls made.
#pragma once

#include <cudasafe/detail/lifetime/resource.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The nodes that a capturing stream's next work will depend on.
struct capture_frontier {
  static constexpr std::size_t capacity = 16;

  cudaGraphNode_t nodes[capacity];
  std::size_t count;  // above `capacity` if the nodes are not known

  CUDASAFE_COLD static capture_frontier of(cudaStream_t stream) noexcept {
    capture_frontier frontier{};
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    const cudaGraphNode_t* nodes = nullptr;
    const cudaGraphEdgeData* edges = nullptr;
    if (clear_last_error(CUDASAFE_CUDA13_NAME(cudaStreamGetCaptureInfo, _v3)(
            stream, &status, nullptr, nullptr, &nodes, &edges, &frontier.count)) != cudaSuccess ||
        status != cudaStreamCaptureStatusActive) {
      frontier.count = SIZE_MAX;
    }
    for (std::size_t i = 0; frontier.count <= capacity && i < frontier.count; ++i)
      frontier.nodes[i] = nodes[i];
    return frontier;
  }

  // Whether work behind `later` is sure to run after all these nodes. The search is bounded, and
  // answers no when it gives up.
  [[nodiscard]] CUDASAFE_COLD bool precedes(const capture_frontier& later) const {
    constexpr std::size_t most_visits = 4096;
    constexpr std::size_t most_edges = 64;
    if (count > capacity || later.count > capacity) return false;
    word_map seen;  // in the order found, so it is also the queue
    for (std::size_t i = 0; i < later.count; ++i) seen[word_of(later.nodes[i])] = 1;
    for (std::size_t found = 0, visited = 0;; ++visited) {
      while (found < count && seen.get(word_of(nodes[found])) != 0) ++found;
      if (found == count) return true;
      if (visited == seen.size() || visited == most_visits) return false;
      cudaGraphNode_t earlier[most_edges];
      cudaGraphEdgeData edges[most_edges];
      std::size_t edge_count = most_edges;
      if (clear_last_error(CUDASAFE_CUDA13_NAME(cudaGraphNodeGetDependencies, _v2)(
              pointer_in<CUgraphNode_st>(seen.begin()[visited].key), earlier, edges,
              &edge_count)) != cudaSuccess) {
        return false;
      }
      for (std::size_t i = 0; i < edge_count && i < most_edges; ++i) seen[word_of(earlier[i])] = 1;
    }
  }
};

// The uses of a buffer that was made under a capture.
struct capture_history {
  // Uses that run one after another: the first behind `start`, and the last before `end`.
  struct chain {
    capture_frontier start;
    capture_frontier end;
  };

  unsigned long long capture_id = 0;
  const resource* contents = nullptr;  // what the capture's graph keeps
  list<chain> chains;
  atomic<bool> incomplete;  // it has uses that `chains` does not show
  atomic<bool> being_updated;

  CUDASAFE_COLD void add_use(const chain& use) {
    constexpr std::size_t most_chains = 16;
    if (incomplete.load() || being_updated.exchange(true)) return incomplete.store(true);
    bool extended = false;
    for (std::size_t i = chains.size(); i-- > 0 && !extended;) {
      extended = chains[i].end.precedes(use.start);
      if (extended) chains[i].end = use.end;
    }
    if (!extended) chains.push_back(use);
    if (chains.size() > most_chains) incomplete.store(true);
    being_updated.store(false);
  }

  [[nodiscard]] CUDASAFE_COLD bool ends_before(const capture_history& later) const {
    for (const chain& own : chains) {
      for (const chain& other : later.chains) {
        if (!own.end.precedes(other.start)) return false;
      }
    }
    return true;
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
