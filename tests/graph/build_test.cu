// Graphs that are built node by node, and updates of executable graphs.
#include <cudasafe/graph.hpp>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>

#include "support/gpu.hpp"

namespace {

using buffer = cs::device_buffer<int>;

__global__ void count_down(cs::device_span<int> value, cs::condition more) {
  more.set(--value[0] > 0);
}

cs::graph adding(cs::device_span<int> values, int amount) {
  cs::graph graph;
  graph.add_kernel({}, cs::cover(values.size()), add<>, values, amount);
  return graph;
}

}  // namespace

TEST_CASE("every kind of node runs in the order of its edges") {
  const cs::stream stream;
  const cs::stream watcher;
  buffer values(stream, 4, -1);
  cs::device_buffer<double> wide(stream, 3, -1);
  cs::pinned_buffer<int> pinned(4, -1);
  cs::event finished;
  const cs::event started = stream.record();

  cs::graph graph;
  const auto wait = graph.add_wait({}, started);
  const auto fill = graph.add_fill({wait}, values, 2);
  const auto wide_fill = graph.add_fill({wait}, wide, 0.1);
  const auto kernel = graph.add_kernel({fill, fill}, cs::cover(4), add<>, values, 3);
  const auto child = graph.add_child({kernel}, adding(values, 10));
  const auto nothing = graph.add_kernel({child}, cs::cover(0), add<>, values, 1000);
  const auto copy = graph.add_copy({}, values, pinned);
  graph.add_dependency(nothing, copy);
  const auto host = graph.add_host({copy}, [](std::span<int> result) { result[0] *= 2; }, pinned);
  graph.add_record({graph.add_empty({host, wide_fill})}, finished);
  child.child().add_fill({}, wide.subspan(0, 0), 0);

  const cs::graph_exec exec = graph.clone().instantiate();
  exec.upload(stream);
  exec.launch(stream);
  watcher.wait(finished);
  CHECK(all_equal(cs::to_host(watcher, wide), 0.1));
  CHECK(std::ranges::equal(pinned.on_host(), std::vector{30, 15, 15, 15}));
}

TEST_CASE("while and if nodes can be added without capture") {
  const cs::stream stream;
  auto left = cs::to_device(stream, {5});
  buffer trips(stream, 1, 0);
  cs::graph graph;
  const cs::condition more = graph.make_condition(true);
  const cs::conditional_node loop = graph.add_while({}, more);
  loop.body().add_kernel({loop.body().add_child({}, adding(trips, 1))}, one_thread, count_down,
                         left, more);
  graph.add_if({loop}, graph.make_condition(false)).body().add_fill({}, trips, -1);
  graph.instantiate().launch(stream);
  CHECK(cs::to_host(stream, trips)[0] == 5);
  CHECK_REFUSED("another graph or body", loop.body().add_if({}, more));
}

TEST_CASE("updating a node changes its work and the resources that are kept alive") {
  const cs::stream stream;
  cs::pinned_buffer<int> result(2, 0);
  const auto witness = std::make_shared<int>(0);
  const cs::index64 before = bytes_in_use();
  std::optional<buffer> old(std::in_place, stream, 100, 0);
  std::optional<cs::graph> graph(std::in_place);
  cs::event old_event;
  const auto fill = graph->add_fill({}, *old, 1);
  const auto kernel = graph->add_kernel({fill}, cs::cover(100), add<>, *old, 1);
  const auto child = graph->add_child({kernel}, adding(*old, 1));
  const auto copy = graph->add_copy({child}, old->subspan(0, 2), result);
  const auto host = graph->add_host({copy}, [witness] { ++*witness; });
  const auto record = graph->add_record({host}, old_event);
  cs::graph_exec exec = graph->instantiate();
  graph.reset();
  old.reset();
  exec.launch(stream);
  CHECK(result.on_host()[1] == 3);

  buffer fresh(stream, 2);
  cs::event fresh_event;
  exec.update_fill(fill, fresh, 100);
  exec.update_kernel(kernel, {cs::blocks{1}, cs::threads{2}, cs::shared_bytes{16}}, fresh, 20);
  exec.update_child(child, adding(fresh, 3));
  exec.update_host(host, [](std::span<int> values) { values[0] = -values[0]; }, result);
  exec.update_event(record, fresh_event);
  CHECK(bytes_in_use() == before + 408);
  exec.update_copy(copy, fresh, result);
  exec.launch(stream);
  CHECK(std::ranges::equal(result.on_host(), std::vector{-123, 123}));
  stream.synchronize();
  CHECK(bytes_in_use() == before + 8);
  CHECK(*witness == 1);
  CHECK(witness.use_count() == 1);

  exec.update_kernel(kernel, cs::cover(0), fresh, 20);
  exec.launch(stream);
  CHECK(result.on_host()[1] == 103);
}

TEST_CASE("updating from a whole graph changes its work and the resources that are kept alive") {
  const cs::stream stream;
  const cs::index64 before = bytes_in_use();
  std::optional<buffer> old(std::in_place, stream, 100, 0);
  cs::graph_exec exec = adding(*old, 1).instantiate();
  old.reset();
  buffer fresh(stream, 2, 0);
  exec.update(adding(fresh, 7));
  exec.launch(stream);
  CHECK(all_equal(cs::to_host(stream, fresh), 7));
  CHECK(bytes_in_use() == before + 8);
}

TEST_CASE("an update with another topology is refused, and changes nothing" * UNSANITIZED) {
  const cs::stream stream;
  buffer values(stream, 1, 0);
  cs::graph_exec exec = adding(values, 1).instantiate();
  cs::graph longer = adding(values, 5);
  longer.add_empty({});
  CHECK_REFUSED("topology differs", exec.update(longer));
  exec.launch(stream);
  CHECK(cs::to_host(stream, values)[0] == 1);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("mistakes in building a graph are refused") {
  const cs::stream stream;
  buffer values(stream, 1, 0);
  cs::graph graph;
  std::optional<cs::graph> other(std::in_place);
  const cs::node first = graph.add_empty({});
  const cs::node last = graph.add_empty({graph.add_empty({first})});
  const auto foreign = other->add_fill({}, values, 1);
  const cs::graph_ref embedded = other->add_child({}, graph).child();
  cs::graph_exec exec = graph.instantiate();

  CHECK_REFUSED("another graph", graph.add_empty({foreign}));
  CHECK_REFUSED("another graph", graph.add_edge(first, foreign));
  CHECK_REFUSED("cycle", graph.add_edge(last, first));
  CHECK_REFUSED("cycle", graph.add_edge(first, first));
  CHECK_REFUSED("was not in the graph", exec.update_fill(foreign, values, 2));
  CHECK_REFUSED("was not in the graph", exec.update_fill(graph.add_fill({}, values, 1), values, 2));
  CHECK_REFUSED("x 1025",
                graph.add_kernel({}, {cs::blocks{1}, cs::threads{1025}}, add<>, values, 1));
  CHECK(embedded.size() == 3);
  other.reset();
  CHECK_REFUSED("graph has been destroyed", embedded.size());

  const cs::graph_exec exec_now = std::move(exec);
  const cs::graph graph_now = std::move(graph);
  // NOLINTBEGIN(bugprone-use-after-move)
  CHECK_REFUSED("moved from", exec.launch(stream));
  CHECK_REFUSED("moved from", graph.add_empty({}));
  // NOLINTEND(bugprone-use-after-move)
  CHECK(graph_now.size() == 4);
}

TEST_CASE("write_dot writes a graph in DOT format") {
  const cs::stream stream;
  buffer values(stream, 1);
  const std::string path = "build_test.dot";
  adding(values, 1).write_dot(path);
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  std::filesystem::remove(path);
  CHECK_SAYS(text, "digraph");
  CHECK_SAYS(text, "KERNEL");
}

TEST_CASE("an update of a whole graph or child enables the nodes that empty updates disabled") {
  const cs::stream stream;
  buffer values(stream, 4, 0);
  const buffer one(stream, 1, 1);
  const cs::device_span<int> none = values.subspan(0, 0);
  cs::graph graph;
  const auto kernel = graph.add_kernel({}, one_thread, add<>, values.subspan(0, 1), 1);
  const auto fill = graph.add_fill({}, values.subspan(1, 1), 1);
  const auto copy = graph.add_copy({}, one, values.subspan(2, 1));
  const cs::child_node child = graph.add_child({}, cs::graph());
  const auto inner = child.child().add_kernel({}, one_thread, add<>, values.subspan(3, 1), 1);
  cs::graph_exec exec = graph.instantiate();
  exec.update_kernel(kernel, cs::cover(0), none, 1);
  exec.update_fill(fill, none, 1);
  exec.update_copy(copy, none, none);
  exec.update_kernel(inner, cs::cover(0), none, 1);
  exec.launch(stream);
  CHECK(cs::to_host(stream, values) == std::vector{0, 0, 0, 0});
  exec.update_child(child, child.child());
  exec.launch(stream);
  CHECK(cs::to_host(stream, values) == std::vector{0, 0, 0, 1});
  exec.update_kernel(inner, cs::cover(0), none, 1);
  exec.update(graph);
  exec.launch(stream);
  CHECK(cs::to_host(stream, values) == std::vector{1, 1, 1, 2});
}

TEST_CASE("what CUDA forbids in a conditional graph is refused with a usage_error") {
  const cs::stream stream;
  buffer values(stream, 1, 0);
  cs::event point;
  cs::graph with_callback;
  with_callback.add_child({}, cs::graph()).child().add_host({}, [] {});
  cs::graph graph;
  cs::graph_ref body = graph.add_if({}, graph.make_condition(true)).body();
  CHECK_REFUSED("cannot hold", body.add_host({}, [] {}));
  CHECK_REFUSED("cannot hold", body.add_record({}, point));
  CHECK_REFUSED("cannot hold", body.add_wait({}, point));
  CHECK_REFUSED("cannot hold", body.add_child({}, with_callback));
  CHECK_REFUSED("cannot hold", body.add_child({}, adding(values, 1)).child().add_host({}, [] {}));
  std::optional<cs::graph_exec> exec = graph.instantiate();
  CHECK_REFUSED("only one graph_exec", graph.instantiate());
  exec->launch(stream);
  exec.reset();
  graph.instantiate().launch(stream);
  CHECK(cs::to_host(stream, values)[0] == 2);
}

TEST_CASE("a host node's exception comes from the stream whose launch threw" * UNSANITIZED) {
  const cs::stream first;
  const cs::stream second;
  cs::graph graph;
  graph.add_host({}, [runs = 0]() mutable {
    if (runs++ == 1) throw std::range_error("the first launch behind the stall");
  });
  const cs::graph_exec exec = graph.instantiate();
  exec.launch(second);
  second.synchronize();
  stall held(first);
  exec.launch(first);
  exec.launch(second);
  held.release();
  second.synchronize();
  CHECK_THROWS_AS(first.synchronize(), std::range_error);
}
