// Shows `index_span` for stored indices, and views inside a struct argument. It is a breadth-first
// search of a graph in CSR form, with one launch for each level.
#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>
#include <queue>
#include <random>
#include <utility>
#include <vector>

#include "requirements.hpp"

namespace cs = cudasafe;

constexpr int unreached = -1;

// index_span reads the stored ints as index64, so they can be subscripts.
struct csr_graph {
  cs::index_span<int> edge_starts;
  cs::index_span<int> targets;
};

__global__ void expand(csr_graph graph, cs::index_span<int> frontier, int level,
                       cs::device_span<int> levels, cs::device_span<int> next,
                       cs::device_ptr<int> next_size) {
  for (cs::index64 i : cs::grid_stride(frontier.size())) {
    const cs::index64 from = frontier[i];
    for (cs::index64 edge = graph.edge_starts[from]; edge < graph.edge_starts[from + 1]; ++edge) {
      const cs::index64 to = graph.targets[edge];
      // Only one thread claims each vertex, so the queue cannot overflow.
      if (atomicCAS(&levels[to], unreached, level) != unreached) continue;
      const cs::index64 slot = atomicAdd(next_size.get(), 1);
      next[slot] = cs::narrow<int>(to);
    }
  }
}

struct host_graph {
  std::vector<int> edge_starts{0};
  std::vector<int> targets;
};

// The graph is directed, and sparse enough that some vertices cannot be reached.
host_graph random_graph(int vertices) {
  std::mt19937 random(1);
  std::uniform_int_distribution<int> degree(1, 8);
  std::uniform_int_distribution<int> vertex(0, vertices - 1);
  host_graph graph;
  for (int from = 0; from < vertices; ++from) {
    for (int left = degree(random); left > 0; --left) graph.targets.push_back(vertex(random));
    graph.edge_starts.push_back(cs::narrow<int>(graph.targets.size()));
  }
  return graph;
}

std::vector<int> search_on_host(const host_graph& graph, int source) {
  std::vector<int> levels(graph.edge_starts.size() - 1, unreached);
  levels[source] = 0;
  for (std::queue<int> waiting({source}); !waiting.empty(); waiting.pop()) {
    const int from = waiting.front();
    for (int edge = graph.edge_starts[from]; edge < graph.edge_starts[from + 1]; ++edge) {
      const int to = graph.targets[edge];
      if (levels[to] != unreached) continue;
      levels[to] = levels[from] + 1;
      waiting.push(to);
    }
  }
  return levels;
}

int main() {
  require_gpu();
  constexpr int vertices = 500'000;
  constexpr int source = 0;
  const host_graph graph = random_graph(vertices);

  cs::stream stream;
  const cs::device_buffer<int> edge_starts = cs::to_device(stream, graph.edge_starts);
  const cs::device_buffer<int> targets = cs::to_device(stream, graph.targets);
  cs::device_buffer<int> levels(stream, vertices, unreached);
  cs::device_buffer<int> frontier(stream, vertices);
  cs::device_buffer<int> next(stream, vertices);
  cs::device_object<int> next_size(stream, 0);

  // The host cannot assign to an element, so it fills a one-element span.
  cs::fill(stream, levels.subspan(cs::index64{source}, 1), 0);
  cs::fill(stream, frontier.subspan(0, 1), source);

  cs::index64 frontier_size = 1;
  for (int level = 1; frontier_size > 0; ++level) {
    cs::fill(stream, next_size, 0);
    cs::launch(stream, cs::cover(frontier_size), expand, csr_graph{edge_starts, targets},
               frontier.subspan(0, frontier_size), level, levels, next, next_size);
    frontier_size = cs::to_host(stream, next_size);  // waits for the launch
    std::swap(frontier, next);
  }

  // The order within a queue varies from run to run, but the levels do not.
  const std::vector<int> result = cs::to_host(stream, levels);
  return verdict(result == search_on_host(graph, source),
                 "500000 vertices have the levels that a search on the host gives");
}
