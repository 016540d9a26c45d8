// Stream capture. Other streams join a capture in cudaStreamWaitEvent.
#include <utility>

#include "fake.hpp"

using fake::abort_unless;
using fake::as_stream;

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  FAKE_CALL;
  fake::stream& origin = as_stream(stream);
  ++fake::state().graphs;
  origin.capture = new fake::graph;
  origin.capture_id = fake::state().next_id++;
  fake::state().captures[origin.capture_id] = {&origin};
  ++fake::state().global_captures;
  return cudaSuccess;
}

// The capture ends even when this call fails.
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* pGraph) {
  const fake::call entered(__func__);
  fake::graph* captured = as_stream(stream).capture;
  if (captured == nullptr) return fake::set_last_error(cudaErrorIllegalState);
  const auto members = fake::state().captures.extract(as_stream(stream).capture_id);
  abort_unless(members.mapped().front() == &as_stream(stream), "a fork ended its capture");
  for (fake::stream* member : members.mapped()) {
    member->capture = nullptr;
    member->capture_id = 0;
    member->capture_dependencies.clear();
  }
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
                                     const cudaGraphNode_t** dependencies_out,
                                     const cudaGraphEdgeData** edgeData_out,
                                     size_t* numDependencies_out) {
  FAKE_CALL;
  const fake::stream& asked = as_stream(stream);
  if (id_out != nullptr) *id_out = asked.capture_id;
  if (graph_out != nullptr) *graph_out = reinterpret_cast<cudaGraph_t>(asked.capture);
  if (dependencies_out != nullptr) *dependencies_out = asked.capture_dependencies.data();
  if (edgeData_out != nullptr) *edgeData_out = nullptr;
  if (numDependencies_out != nullptr) *numDependencies_out = asked.capture_dependencies.size();
  return cudaStreamIsCapturing(stream, captureStatus_out);
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* dependencies,
                                                const cudaGraphEdgeData* /*dependencyData*/,
                                                size_t numDependencies, unsigned flags) {
  FAKE_CALL;
  fake::stream& updated = as_stream(stream);
  if (updated.capture == nullptr) return fake::set_last_error(cudaErrorIllegalState);
  if (flags == cudaStreamSetCaptureDependencies) updated.capture_dependencies.clear();
  updated.add_capture_dependencies(dependencies, numDependencies);
  return cudaSuccess;
}

// This function exists only so that the tests link. It is not modeled.
cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t /*stream*/, cudaGraph_t /*graph*/,
                                          const cudaGraphNode_t* /*dependencies*/,
                                          const cudaGraphEdgeData* /*dependencyData*/,
                                          size_t /*numDependencies*/,
                                          cudaStreamCaptureMode /*mode*/) {
  return cudaErrorNotSupported;
}
