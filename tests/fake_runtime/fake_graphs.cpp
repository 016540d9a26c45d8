// Capture and graphs. Nodes run in the order that they were added.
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

void run(const fake::graph& graph) {
  for (const fake::node& node : graph.nodes) {
    if (node.child) run(*node.child);
    if (node.work && node.enabled) node.work();
  }
}

void copy_nodes(const fake::graph& from, fake::graph& to) {
  to.nodes = from.nodes;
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
  } else {
    abort_unless(parameters.type == cudaGraphNodeTypeKernel, "such a node is not modelled");
    void** arguments = parameters.kernel.kernelParams;
    made.work =
        std::bind_front(reinterpret_cast<fake::kernel*>(parameters.kernel.func),
                        *static_cast<int**>(arguments[0]), *static_cast<long*>(arguments[1]));
  }
  return made;
}

cudaGraphNode_t add_node(cudaGraph_t graph, fake::node node) {
  node.position = as_graph(graph).nodes.size();
  return reinterpret_cast<cudaGraphNode_t>(&as_graph(graph).nodes.emplace_back(std::move(node)));
}

}  // namespace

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
  const bool enabled = target.enabled;
  target = node_from(*nodeParams);
  target.enabled = enabled;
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

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* /*nodes*/, size_t* numNodes) {
  FAKE_CALL;
  *numNodes = as_graph(graph).nodes.size();
  return cudaSuccess;
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* pGraphNode, cudaGraph_t graph,
                                  const cudaGraphNode_t* /*pDependencies*/,
                                  size_t /*numDependencies*/) {
  FAKE_CALL;
  *pGraphNode = add_node(graph, {nullptr, cudaGraphNodeTypeEmpty});
  return cudaSuccess;
}

cudaError_t cudaGraphAddNode(cudaGraphNode_t* pGraphNode, cudaGraph_t graph,
                             const cudaGraphNode_t* /*pDependencies*/,
                             const cudaGraphEdgeData* /*dependencyData*/,
                             size_t /*numDependencies*/, cudaGraphNodeParams* nodeParams) {
  FAKE_CALL;
  *pGraphNode = add_node(graph, node_from(*nodeParams));
  return cudaSuccess;
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to,
                                     const cudaGraphEdgeData* /*edgeData*/,
                                     size_t /*numDependencies*/) {
  FAKE_CALL;
  abort_unless(as_graph(graph).edges.emplace(*from, *to).second, "an edge was added twice");
  return cudaSuccess;
}

cudaError_t cudaGraphChildGraphNodeGetGraph(cudaGraphNode_t node, cudaGraph_t* pGraph) {
  FAKE_CALL;
  *pGraph = reinterpret_cast<cudaGraph_t>(as_node(node).child.get());
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  FAKE_CALL;
  as_stream(stream).capture = &as_graph(make_graph());
  as_stream(stream).capture_id = fake::state().next_id++;
  ++fake::state().global_captures;
  return cudaSuccess;
}

// The capture ends even when this call fails.
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* pGraph) {
  const fake::call entered(__func__);
  fake::graph* captured = std::exchange(as_stream(stream).capture, nullptr);
  if (captured == nullptr) return fake::set_last_error(cudaErrorIllegalState);
  --fake::state().global_captures;
  *pGraph = reinterpret_cast<cudaGraph_t>(captured);
  if (entered.status != cudaSuccess) cudaGraphDestroy(std::exchange(*pGraph, nullptr));
  return entered.status;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* pCaptureStatus) {
  FAKE_CALL;
  *pCaptureStatus = as_stream(stream).capture != nullptr ? cudaStreamCaptureStatusActive
                                                         : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream,
                                     cudaStreamCaptureStatus* captureStatus_out,
                                     unsigned long long* id_out, cudaGraph_t* graph_out,
                                     const cudaGraphNode_t** /*dependencies_out*/,
                                     const cudaGraphEdgeData** /*edgeData_out*/,
                                     size_t* /*numDependencies_out*/) {
  FAKE_CALL;
  if (id_out != nullptr) *id_out = as_stream(stream).capture_id;
  *graph_out = reinterpret_cast<cudaGraph_t>(as_stream(stream).capture);
  return cudaStreamIsCapturing(stream, captureStatus_out);
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t /*stream*/,
                                                cudaGraphNode_t* /*dependencies*/,
                                                const cudaGraphEdgeData* /*dependencyData*/,
                                                size_t /*numDependencies*/, unsigned /*flags*/) {
  FAKE_CALL;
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
cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t /*stream*/, cudaGraph_t /*graph*/,
                                          const cudaGraphNode_t* /*dependencies*/,
                                          const cudaGraphEdgeData* /*dependencyData*/,
                                          size_t /*numDependencies*/,
                                          cudaStreamCaptureMode /*mode*/) {
  return cudaErrorNotSupported;
}
cudaError_t cudaGraphKernelNodeSetAttribute(cudaGraphNode_t /*hNode*/,
                                            cudaLaunchAttributeID /*attr*/,
                                            const cudaLaunchAttributeValue* /*value*/) {
  return cudaErrorNotSupported;
}
cudaError_t cudaGraphDestroyNode(cudaGraphNode_t /*node*/) { return cudaErrorNotSupported; }
cudaError_t cudaGraphNodeGetType(cudaGraphNode_t /*node*/, cudaGraphNodeType* /*pType*/) {
  return cudaErrorNotSupported;
}
cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t /*node*/,
                                         cudaGraphNode_t* /*pDependencies*/,
                                         cudaGraphEdgeData* /*edgeData*/,
                                         size_t* /*pNumDependencies*/) {
  return cudaErrorNotSupported;
}
cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* /*pGraphNode*/, cudaGraph_t /*graph*/,
                                   const cudaGraphNode_t* /*pDependencies*/,
                                   size_t /*numDependencies*/,
                                   const cudaMemsetParams* /*pMemsetParams*/) {
  return cudaErrorInvalidValue;
}
