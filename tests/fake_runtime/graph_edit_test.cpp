// Adding edges to a graph, and updating an exec.
#include "helpers.hpp"

TEST_CASE("add_edge refuses exactly the edges that close a cycle") {
  constexpr int count = 40;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    cs::graph graph;
    std::vector<cs::node> nodes;
    nodes.reserve(count);
    std::uint64_t reaches[count];
    for (int i = 0; i < count; ++i) {
      nodes.push_back(graph.add_empty({}));
      reaches[i] = std::uint64_t{1} << i;
    }
    bool agrees = true;
    for (int i = 0; i < 200; ++i) {
      const auto first = random() % count;
      const auto second = random() % count;
      const bool cycle = (reaches[second] >> first & 1) != 0;
      const std::string said =
          message_of<cs::usage_error>([&] { graph.add_edge(nodes[first], nodes[second]); });
      agrees = agrees && cycle == (said.find("close a cycle") != std::string::npos);
      for (std::uint64_t& each : reaches)
        each |= !cycle && (each >> first & 1) ? reaches[second] : 0;
    }
    CHECK(agrees);
  }
}

TEST_CASE("add_edge sees cycles through the dependencies that nodes were added with") {
  cs::graph graph;
  const cs::node first = graph.add_empty({});
  const cs::node last = graph.add_empty({graph.add_empty({first, first})});
  CHECK_REFUSED("close a cycle", graph.add_edge(last, first));
}

TEST_CASE("a whole update enables the nodes that an empty update disabled") {
  {
    const cs::stream stream;
    cs::device_buffer<int> values(stream, 1, 0);
    cs::graph graph;
    const auto node = graph.add_kernel({}, cs::cover(1), increment, values, 1);
    const cs::graph copy = graph.clone();
    cs::graph_exec exec = graph.instantiate();
    exec.update_kernel(node, cs::cover(0), values, 0);
    exec.launch(stream);
    SUBCASE("from its own graph") { exec.update(graph); }
    SUBCASE("from another graph") { exec.update(copy); }
    SUBCASE("an update of the node does so too") {
      exec.update_kernel(node, cs::cover(1), values, 1);
    }
    exec.launch(stream);
    CHECK(cs::to_host(stream, values)[0] == 1);
  }
  CHECK(all_released());
}

TEST_CASE("updates of one node keep only its newest buffer") {
  {
    const cs::stream stream;
    cs::device_buffer<int> original(stream, 1, 0);
    cs::graph graph;
    const auto node = graph.add_kernel({}, cs::cover(1), increment, original, 1);
    cs::graph_exec exec = graph.instantiate();
    SUBCASE("after instantiating") {}
    SUBCASE("after a whole update from another graph") { exec.update(graph.clone()); }
    for (int i = 0; i < 50; ++i) {
      exec.update_kernel(node, cs::cover(1), cs::device_buffer<int>(stream, 1, 0), 1);
      exec.launch(stream);
    }
    stream.synchronize();
    CHECK(fake::blocks_of(cudaMemoryTypeDevice) == 2);
  }
  CHECK(all_released());
}
