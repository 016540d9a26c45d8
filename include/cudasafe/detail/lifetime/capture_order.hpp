// Records where in a capture a buffer is used, so that temporaries whose uses never overlap can
// share memory. The order is read from the graph itself, so it includes dependencies that raw calls
// added.
#pragma once

#include <cudasafe/detail/lifetime/resource.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The nodes that a capturing stream's next work will depend on.
class capture_frontier {
 public:
  CUDASAFE_COLD void read(cudaStream_t stream) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    const cudaGraphNode_t* nodes = nullptr;
    const cudaGraphEdgeData* edges = nullptr;
    std::size_t count = 0;
    known_ = clear_last_error(CUDASAFE_CUDA13_NAME(cudaStreamGetCaptureInfo, _v3)(
                 stream, &status, nullptr, nullptr, &nodes, &edges, &count)) == cudaSuccess &&
             status == cudaStreamCaptureStatusActive;
    nodes_.clear();
    for (std::size_t i = 0; known_ && i < count; ++i) nodes_.push_back(word_of(nodes[i]));
  }

  CUDASAFE_COLD void assign(const capture_frontier& other) {
    known_ = other.known_;
    nodes_.clear();
    for (const std::uint64_t node : other.nodes_) nodes_.push_back(node);
  }

  void assign(cudaGraphNode_t node) {
    known_ = true;
    nodes_.clear();
    nodes_.push_back(word_of(node));
  }

  [[nodiscard]] const list<std::uint64_t>& nodes() const noexcept { return nodes_; }

  // Whether work that depends on `later` is sure to run after all these nodes.
  [[nodiscard]] bool precedes(const capture_frontier& later) const {
    return search(later, 4096, false);
  }

  // Whether it is not sure to be unordered. This searches further before it gives up.
  [[nodiscard]] bool may_precede(const capture_frontier& later) const {
    return search(later, 1 << 16, true);
  }

  static void add_dependencies(cudaGraphNode_t node, word_map& seen) {
    const auto get = CUDASAFE_CUDA13_NAME(cudaGraphNodeGetDependencies, _v2);
    std::size_t count = 0;
    if (clear_last_error(get(node, nullptr, nullptr, &count)) != cudaSuccess || count == 0) return;
    cudaGraphNode_t* earlier = new cudaGraphNode_t[count];
    cudaGraphEdgeData* edges = new cudaGraphEdgeData[count];
    if (clear_last_error(get(node, earlier, edges, &count)) != cudaSuccess) count = 0;
    for (std::size_t i = 0; i < count; ++i) seen[word_of(earlier[i])] = 1;
    delete[] earlier;
    delete[] edges;
  }

 private:
  [[nodiscard]] CUDASAFE_COLD bool search(const capture_frontier& later, std::size_t most_visits,
                                          bool if_unknown) const {
    if (!known_ || !later.known_) return if_unknown;
    word_map seen;  // keeps insertion order, so it is also the breadth-first queue
    for (const std::uint64_t node : later.nodes_) seen[node] = 1;
    for (std::size_t found = 0, visited = 0;; ++visited) {
      while (found < nodes_.size() && seen.get(nodes_[found]) != 0) ++found;
      if (found == nodes_.size()) return true;
      if (visited == seen.size()) return false;
      if (visited == most_visits) return if_unknown;
      add_dependencies(pointer_in<CUgraphNode_st>(seen.begin()[visited].key), seen);
    }
  }

  list<std::uint64_t> nodes_;
  bool known_ = false;
};

// The uses of a buffer that was made under a capture, or of all the buffers in a range of
// addresses.
struct capture_history {
  // A sequence of uses that run one after another. The first depends on `start`, and the last
  // finishes at `end`.
  struct chain {
    capture_frontier start;
    capture_frontier end;
  };

  static constexpr std::size_t most_chains = 16;

  unsigned long long capture_id = 0;
  const resource* contents = nullptr;    // the holder of the capture's resources
  capture_history* enclosing = nullptr;  // also gets every use, if not null
  capture_frontier initialized;
  bool has_initial_value = false;
  chain chains[most_chains];
  std::size_t chain_count = 0;
  atomic<bool> incomplete;  // it has uses that `chains` does not show
  atomic<bool> being_updated;

  // Records a use: the work that was captured on `stream` since its frontier was `start`.
  CUDASAFE_COLD void add_use(const capture_frontier& start, cudaStream_t stream) {
    if (enclosing != nullptr) enclosing->add_use(start, stream);
    if (incomplete.load() || being_updated.exchange(true)) return incomplete.store(true);
    std::size_t place = chain_count;
    while (place > 0 && !chains[place - 1].end.precedes(start)) --place;
    // A branch of the graph may read the initial value without depending on the node that writes it
    // again at each launch. That is correct only while nothing else writes the memory, so such a
    // buffer must not share it.
    if (place == 0 &&
        (chain_count == most_chains || (has_initial_value && !initialized.precedes(start))))
      return incomplete.store(true);
    if (place == 0) chains[(place = ++chain_count) - 1].start.assign(start);
    chains[place - 1].end.read(stream);
    being_updated.store(false);
  }

  // Notes that the work just captured on `stream` writes the buffer's initial value.
  void note_initialized(cudaStream_t stream) {
    initialized.read(stream);
    has_initial_value = true;
  }

  [[nodiscard]] CUDASAFE_COLD bool ends_before(const capture_history& later) const {
    for (std::size_t own = 0; own < chain_count; ++own) {
      for (std::size_t other = 0; other < later.chain_count; ++other) {
        if (!chains[own].end.precedes(later.chains[other].start)) return false;
      }
    }
    return true;
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
