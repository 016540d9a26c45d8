// Graphs and execs. Nodes run in the order that they were added, or its reverse, as far as their
// edges allow.
#include <algorithm>
#include <cstring>
#include <utility>

#include "fake.hpp"

using fake::abort_unless;
using fake::as_stream;

namespace {

struct exec {
  fake::graph* source;
  fake::graph snapshot;
  fake::stream* last_stream = nullptr;
  std::size_t last_position = 0;
};

fake::graph& as_graph(cudaGraph_t handle) { return *reinterpret_cast<fake::graph*>(handle); }
exec& as_exec(cudaGraphExec_t handle) { return *reinterpret_cast<exec*>(handle); }

cudaGraph_t make_graph() {
  ++fake::state().graphs;
  return reinterpret_cast<cudaGraph_t>(new fake::graph);
}

fake::node& as_node(cudaGraphNode_t handle) { return *reinterpret_cast<fake::node*>(handle); }

cudaGraphNode_t handle_of(fake::node& node) { return reinterpret_cast<cudaGraphNode_t>(&node); }

void run(const fake::graph& graph) {
  const std::size_t count = graph.nodes.size();
  std::vector<std::size_t> stack(count);
  for (std::size_t i = 0; i < count; ++i)
    stack[i] = fake::state().newest_nodes_first ? i : count - 1 - i;
  std::vector<bool> done(count);
  while (!stack.empty()) {
    const std::size_t height = stack.size();
    const std::size_t position = stack.back();
    const fake::node& node = graph.nodes[position];
    for (const std::size_t earlier : node.dependencies) {
      if (!done[earlier]) stack.push_back(earlier);
    }
    if (stack.size() > height) continue;
    stack.pop_back();
    if (done[position]) continue;
    done[position] = true;
    if (node.child) run(*node.child);
    if (node.work && node.enabled) node.work();
  }
}

void copy_nodes(const fake::graph& from, fake::graph& to) {
  to.nodes = from.nodes;
  for (fake::node& node : to.nodes) node.parent = &to;
  to.user_objects = from.user_objects;
}

fake::node node_from(const cudaGraphNodeParams& parameters) {
  fake::node made{nullptr, parameters.type};
  if (parameters.type == cudaGraphNodeTypeGraph) {
    abort_unless(!as_graph(parameters.graph.graph).nodes.empty(), "an empty child was embedded");
    made.child = std::make_shared<fake::graph>();
    copy_nodes(as_graph(parameters.graph.graph), *made.child);
  } else if (parameters.type == cudaGraphNodeTypeHost) {
    made.work = [host = parameters.host] { host.fn(host.userData); };
  } else if (parameters.type == cudaGraphNodeTypeMemcpy) {
    made.work = [copy = parameters.memcpy.copyParams] {
      std::memcpy(copy.dstPtr.ptr, copy.srcPtr.ptr, copy.extent.width);
    };
  } else if (parameters.type == cudaGraphNodeTypeMemset) {
    made.work = [set = parameters.memset] {
      for (std::size_t i = 0; i < set.width; ++i)
        std::memcpy(static_cast<char*>(set.dst) + i * set.elementSize, &set.value, set.elementSize);
    };
  } else {
    abort_unless(parameters.type == cudaGraphNodeTypeKernel, "such a node is not modelled");
    made.work = fake::bind_kernel(parameters.kernel.func, parameters.kernel.kernelParams);
  }
  return made;
}

void add_edge(const fake::node& first, fake::node& second) {
  abort_unless(first.parent == second.parent, "an edge joined two graphs");
  second.dependencies.push_back(first.position);
}

}  // namespace

cudaGraphNode_t fake::graph::add(node made, const cudaGraphNode_t* dependencies,
                                 std::size_t count) {
  made.parent = this;
  made.position = nodes.size();
  for (std::size_t i = 0; i < count; ++i) add_edge(as_node(dependencies[i]), made);
  return handle_of(nodes.emplace_back(std::move(made)));
}

cudaError_t cudaGraphCreate(cudaGraph_t* pGraph, unsigned /*flags*/) {
  FAKE_CALL;
  *pGraph = make_graph();
  return cudaSuccess;
}

cudaError_t cudaGraphClone(cudaGraph_t* pGraphClone, cudaGraph_t originalGraph) {
  FAKE_CALL;
  *pGraphClone = make_graph();
  copy_nodes(as_graph(originalGraph), as_graph(*pGraphClone));
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  const fake::call entered(__func__);
  abort_unless(as_graph(graph).execs == 0, "a graph was destroyed before its exec");
  --fake::state().graphs;
  delete &as_graph(graph);
  return entered.status;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* pGraphExec, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  FAKE_CALL;
  auto* made = new exec{&as_graph(graph), {}};
  copy_nodes(*made->source, made->snapshot);
  ++made->source->execs;
  ++fake::state().execs;
  *pGraphExec = reinterpret_cast<cudaGraphExec_t>(made);
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  const fake::call entered(__func__);
  --as_exec(graphExec).source->execs;
  --fake::state().execs;
  delete &as_exec(graphExec);
  return entered.status;
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t hGraphExec, cudaGraph_t hGraph,
                                cudaGraphExecUpdateResultInfo* /*resultInfo*/) {
  FAKE_CALL;
  const fake::graph before = as_exec(hGraphExec).snapshot;
  copy_nodes(as_graph(hGraph), as_exec(hGraphExec).snapshot);
  for (std::size_t i = 0; i < before.nodes.size(); ++i)
    as_exec(hGraphExec).snapshot.nodes[i].enabled = before.nodes[i].enabled;
  return cudaSuccess;
}

cudaError_t cudaGraphExecNodeSetParams(cudaGraphExec_t graphExec, cudaGraphNode_t node,
                                       cudaGraphNodeParams* nodeParams) {
  FAKE_CALL;
  fake::node& target = as_exec(graphExec).snapshot.nodes[as_node(node).position];
  fake::node updated = node_from(*nodeParams);
  target.work = std::move(updated.work);
  target.child = std::move(updated.child);
  return cudaSuccess;
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t hGraphExec, cudaGraphNode_t hNode,
                                    unsigned isEnabled) {
  FAKE_CALL;
  as_exec(hGraphExec).snapshot.nodes[as_node(hNode).position].enabled = isEnabled != 0;
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  FAKE_CALL;
  // An exec's launches run one after another.
  exec& launched = as_exec(graphExec);
  as_stream(stream).push([launched] {
    if (launched.last_stream != nullptr) launched.last_stream->run_until(launched.last_position);
    run(launched.snapshot);
  });
  launched.last_stream = &as_stream(stream);
  launched.last_position = as_stream(stream).issued;
  return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* numNodes) {
  FAKE_CALL;
  std::deque<fake::node>& all = as_graph(graph).nodes;
  *numNodes = nodes != nullptr ? std::min(*numNodes, all.size()) : all.size();
  for (std::size_t i = 0; nodes != nullptr && i < *numNodes; ++i) nodes[i] = handle_of(all[i]);
  return cudaSuccess;
}

cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* pDependencies,
                                         cudaGraphEdgeData* edgeData, size_t* pNumDependencies) {
  FAKE_CALL;
  const std::vector<std::size_t>& all = as_node(node).dependencies;
  *pNumDependencies =
      pDependencies != nullptr ? std::min(*pNumDependencies, all.size()) : all.size();
  for (std::size_t i = 0; pDependencies != nullptr && i < *pNumDependencies; ++i) {
    pDependencies[i] = handle_of(as_node(node).parent->nodes[all[i]]);
    if (edgeData != nullptr) edgeData[i] = {};
  }
  return cudaSuccess;
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* pGraphNode, cudaGraph_t graph,
                                  const cudaGraphNode_t* pDependencies, size_t numDependencies) {
  FAKE_CALL;
  *pGraphNode =
      as_graph(graph).add({nullptr, cudaGraphNodeTypeEmpty}, pDependencies, numDependencies);
  return cudaSuccess;
}

cudaError_t cudaGraphAddNode(cudaGraphNode_t* pGraphNode, cudaGraph_t graph,
                             const cudaGraphNode_t* pDependencies,
                             const cudaGraphEdgeData* /*dependencyData*/, size_t numDependencies,
                             cudaGraphNodeParams* nodeParams) {
  FAKE_CALL;
  *pGraphNode = as_graph(graph).add(node_from(*nodeParams), pDependencies, numDependencies);
  return cudaSuccess;
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to,
                                     const cudaGraphEdgeData* /*edgeData*/,
                                     size_t /*numDependencies*/) {
  FAKE_CALL;
  abort_unless(as_graph(graph).edges.emplace(*from, *to).second, "an edge was added twice");
  add_edge(as_node(*from), as_node(*to));
  return cudaSuccess;
}

cudaError_t cudaGraphChildGraphNodeGetGraph(cudaGraphNode_t node, cudaGraph_t* pGraph) {
  FAKE_CALL;
  *pGraph = reinterpret_cast<cudaGraph_t>(as_node(node).child.get());
  return cudaSuccess;
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t* object_out, void* ptr, cudaHostFn_t destroy,
                                 unsigned /*initialRefcount*/, unsigned /*flags*/) {
  FAKE_CALL;
  *object_out = reinterpret_cast<cudaUserObject_t>(new std::shared_ptr<void>(ptr, destroy));
  return cudaSuccess;
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned /*count*/) {
  delete reinterpret_cast<std::shared_ptr<void>*>(object);
  return cudaSuccess;
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object,
                                      unsigned /*count*/, unsigned /*flags*/) {
  FAKE_CALL;
  as_graph(graph).user_objects.push_back(*reinterpret_cast<std::shared_ptr<void>*>(object));
  return cudaUserObjectRelease(object, 1);
}

// These functions exist only so that the tests link. They are not modeled.
cudaError_t cudaGraphKernelNodeSetAttribute(cudaGraphNode_t /*hNode*/,
                                            cudaLaunchAttributeID /*attr*/,
                                            const cudaLaunchAttributeValue* /*value*/) {
  return cudaErrorNotSupported;
}
cudaError_t cudaGraphDestroyNode(cudaGraphNode_t /*node*/) { return cudaErrorNotSupported; }
cudaError_t cudaGraphNodeGetType(cudaGraphNode_t /*node*/, cudaGraphNodeType* /*pType*/) {
  return cudaErrorNotSupported;
}
cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* /*pGraphNode*/, cudaGraph_t /*graph*/,
                                   const cudaGraphNode_t* /*pDependencies*/,
                                   size_t /*numDependencies*/,
                                   const cudaMemsetParams* /*pMemsetParams*/) {
  return cudaErrorInvalidValue;
}
