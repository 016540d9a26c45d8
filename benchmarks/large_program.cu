// The host's cost in large programs: many threads, and graphs with many nodes.
#include <barrier>
#include <cudasafe/graph.hpp>
#include <numeric>
#include <optional>
#include <random>
#include <thread>

#include "data.hpp"

namespace bench::large_program_cases {
namespace {

constexpr cs::config one_thread{cs::blocks{1}, cs::threads{1}};

__global__ void increment(int* value) { ++*value; }

// Each thread has a stream that cudasafe does not own, as under PyTorch.
void threads(cs::stream_ref stream, int count) {
  const int launches = 4000 / count;
  std::vector<cs::device_buffer<int>> counters;
  counters.reserve(count);
  for (int i = 0; i < count; ++i) counters.emplace_back(stream, 1, 0);
  stream.synchronize();
  enum class task : std::uint8_t { ours, theirs, stop } next = task::stop;
  std::barrier gate(count + 1);
  std::vector<std::jthread> workers;
  workers.reserve(count);
  for (cs::device_buffer<int>& counter : counters) {
    workers.emplace_back([&] {
      const raw_stream own;
      int* const address = cs::unsafe::raw_pointer(counter);
      for (gate.arrive_and_wait(); next != task::stop; gate.arrive_and_wait()) {
        for (int i = 0; i < launches; ++i) {
          if (next == task::ours) {
            cs::launch(own.handle, one_thread, increment, counter);
          } else {
            increment<<<1, 1, 0, own.handle>>>(address);
          }
        }
        gate.arrive_and_wait();
      }
    });
  }
  const auto run = [&](task wanted) {
    next = wanted;
    gate.arrive_and_wait();
    if (wanted != task::stop) gate.arrive_and_wait();
  };
  const auto check = [&] {
    run(task::ours);
    cs::check(cudaDeviceSynchronize());
    return cs::to_host(stream, counters.back())[0] == launches;
  };
  compare(stream, {"threads/" + std::to_string(count) + "_threads", "<<<>>>", "us", 0, clock::host,
                   1, 51, [&] { run(task::ours); }, [&] { run(task::theirs); }, check});
  run(task::stop);
}

// A graph made with raw calls, to compare with.
struct raw_graph {
  raw_graph() { cs::check(cudaGraphCreate(&graph, 0)); }
  raw_graph(const raw_graph&) = delete;
  raw_graph& operator=(const raw_graph&) = delete;
  ~raw_graph() {
    if (exec != nullptr) cudaGraphExecDestroy(exec);
    cudaGraphDestroy(graph);
  }

  void add(cudaGraphNodeParams& parameters, bool chained) {
    cudaGraphNode_t added = nullptr;
    const std::size_t earlier = chained && !nodes.empty() ? 1 : 0;
    cs::check(cudaGraphAddNode(&added, graph, earlier > 0 ? &nodes.back() : nullptr, nullptr,
                               earlier, &parameters));
    nodes.push_back(added);
  }

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  std::vector<cudaGraphNode_t> nodes;
};

cudaGraphNodeParams increment_node(void** arguments) {
  cudaGraphNodeParams parameters{};
  parameters.type = cudaGraphNodeTypeKernel;
  parameters.kernel.func = reinterpret_cast<void*>(increment);
  parameters.kernel.gridDim = parameters.kernel.blockDim = dim3(1);
  parameters.kernel.kernelParams = arguments;
  return parameters;
}

// Chains the nodes in the order that they were added, or in a random one.
void edges(cs::stream_ref stream, bool shuffled) {
  constexpr int count = 10'001;
  cs::device_buffer<int> counter(stream, 1, 0);
  int* address = cs::unsafe::raw_pointer(counter);
  void* arguments[] = {static_cast<void*>(&address)};
  std::vector<int> chain(count);
  std::iota(chain.begin(), chain.end(), 0);
  std::vector<int> links(chain.begin() + 1, chain.end());
  if (std::mt19937 random(1); shuffled) {
    std::ranges::shuffle(chain, random);
    std::ranges::shuffle(links, random);
  }
  std::optional<cs::graph> graph;
  std::vector<cs::node> nodes;
  std::optional<raw_graph> raw;
  const auto prepare = [&](bool ours) {
    cudaGraphNodeParams parameters = increment_node(arguments);
    if (!ours) raw.emplace();
    if (ours) graph.emplace(), nodes.clear();
    for (int i = 0; i < count; ++i) {
      if (ours) nodes.push_back(graph->add_kernel({}, one_thread, increment, counter));
      if (!ours) raw->add(parameters, false);
    }
  };
  const auto ours = [&] {
    for (const int i : links) graph->add_edge(nodes[chain[i - 1]], nodes[chain[i]]);
  };
  const auto theirs = [&] {
    for (const int i : links) {
      cs::check(cudaGraphAddDependencies(raw->graph, &raw->nodes[chain[i - 1]],
                                         &raw->nodes[chain[i]], nullptr, 1));
    }
  };
  // The increments are not atomic, so they add up only in a chain.
  const auto check = [&] {
    prepare(true);
    ours();
    graph->instantiate().launch(stream);
    return cs::to_host(stream, counter)[0] == count;
  };
  compare(stream,
          {shuffled ? "graph_edit/10000_edges_shuffled" : "graph_edit/10000_edges",
           "cudaGraphAddDependencies", "us", 0, clock::host, 1, 9, ours, theirs, check, prepare});
}

void node_updates(cs::stream_ref stream) {
  constexpr int count = 100'000;
  cs::device_buffer<int> counters[] = {{stream, 1, 0}, {stream, 1, 0}};
  int* address = cs::unsafe::raw_pointer(counters[0]);
  void* arguments[] = {static_cast<void*>(&address)};
  cudaGraphNodeParams parameters = increment_node(arguments);
  cs::graph graph;
  std::vector nodes{graph.add_kernel({}, one_thread, increment, counters[0])};
  raw_graph raw;
  for (int i = 1; i < count; ++i)
    nodes.push_back(graph.add_kernel({nodes.back()}, one_thread, increment, counters[0]));
  for (int i = 0; i < count; ++i) raw.add(parameters, true);
  cs::graph_exec exec = graph.instantiate();
  cs::check(cudaGraphInstantiate(&raw.exec, raw.graph));

  int our_turn = 0;
  int their_turn = 0;
  const auto ours = [&] {
    our_turn ^= 1;
    for (const auto& node : nodes) exec.update_kernel(node, one_thread, counters[our_turn]);
  };
  const auto theirs = [&] {
    address = cs::unsafe::raw_pointer(counters[their_turn ^= 1]);
    const cudaKernelNodeParams kernel{parameters.kernel.func, 1, 1, 0, arguments, nullptr};
    for (cudaGraphNode_t node : raw.nodes)
      cs::check(cudaGraphExecKernelNodeSetParams(raw.exec, node, &kernel));
  };
  const auto check = [&] {
    ours();
    exec.launch(stream);
    return cs::to_host(stream, counters[1])[0] == count;
  };
  compare(stream, {"graph_edit/100000_node_updates", "cudaGraphExecKernelNodeSetParams", "us", 0,
                   clock::host, 1, 7, ours, theirs, check});
}

// Updates from the exec's own graph, or from two graphs in turn.
void host_updates(cs::stream_ref stream, int sources) {
  constexpr int count = 10'000;
  int runs[2] = {};
  cs::graph graphs[2];
  raw_graph raw[2];
  for (int which = 0; which < sources; ++which) {
    const auto work = [counter = &runs[which]] { ++*counter; };
    cs::node last = graphs[which].add_host({}, work);
    for (int i = 1; i < count; ++i) last = graphs[which].add_host({last}, work);
    cudaGraphNodeParams parameters{};
    parameters.type = cudaGraphNodeTypeHost;
    parameters.host = {[](void* counter) { ++*static_cast<int*>(counter); }, &runs[which]};
    for (int i = 0; i < count; ++i) raw[which].add(parameters, true);
  }
  cs::graph_exec exec = graphs[0].instantiate();
  cs::check(cudaGraphInstantiate(&raw[0].exec, raw[0].graph));

  int our_turn = 0;
  int their_turn = 0;
  const auto ours = [&] { exec.update(graphs[++our_turn % sources]); };
  const auto theirs = [&] {
    cudaGraphExecUpdateResultInfo outcome{};
    cs::check(cudaGraphExecUpdate(raw[0].exec, raw[++their_turn % sources].graph, &outcome));
  };
  const auto check = [&] {
    ours();
    exec.launch(stream);
    stream.synchronize();
    return runs[sources - 1] == count;
  };
  compare(stream, {sources == 1 ? "graph_edit/10000_host_nodes" : "graph_edit/10000_new_host_nodes",
                   "cudaGraphExecUpdate", "us", 0, clock::host, 1, 21, ours, theirs, check});
}

const registered group([](cs::stream_ref stream) {
  if (wanted("threads/")) {
    for (const int count : {4, 16}) threads(stream, count);
  }
  if (!wanted("graph_edit/")) return;
  for (const bool shuffled : {false, true}) edges(stream, shuffled);
  node_updates(stream);
  for (const int sources : {1, 2}) host_updates(stream, sources);
});

}  // namespace
}  // namespace bench::large_program_cases
