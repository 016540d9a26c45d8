// Begins a stream capture, and makes sure that it ends.
#pragma once

#include <cudasafe/detail/lifetime/stream_access.hpp>
#include <cudasafe/graph/detail/graph_state.hpp>
#include <cudasafe/memory/detail/captured_memory.hpp>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class capture_session {
 public:
  // Captures into `body` if that is given, and otherwise into a new graph. `contents` keeps alive
  // what the captured work uses. `outer` is the stream that is capturing the body's parent graph.
  capture_session(const stream_handle& stream, graph_state& contents, source_line where,
                  cudaGraph_t body = nullptr, cudaStream_t outer = nullptr)
      : contents_(contents),
        stream_(stream.native),
        outer_(outer),
        context_(context_of(stream, where)),
        owns_graph_(body == nullptr),
        where_(where),
        errors_at_start_(this_thread().errors) {
    stream_access access(stream, where);
    if (stream_ == cudaStreamLegacy)
      fail("the default stream cannot be captured; use a cudasafe::stream", {}, where);
    access.refuse_capture("the stream is already under capture");
    if (!access.prepare_for_capture())
      fail("another call is giving the stream work; capture on a stream of its own", {}, where);

    // Thread-local mode makes CUDA reject this thread's unsafe calls, and does not let other
    // threads invalidate the capture. A body uses relaxed mode and relies on the outer capture for
    // that, so that one unsafe call does not invalidate both.
    const cudaStreamCaptureMode mode =
        owns_graph_ ? cudaStreamCaptureModeThreadLocal : cudaStreamCaptureModeRelaxed;
    require(owns_graph_ ? cudaStreamBeginCapture(stream_, mode)
                        : cudaStreamBeginCaptureToGraph(stream_, body, nullptr, nullptr, 0, mode),
            "beginning a capture", where);
    try {
      record_ = &register_capture(capture_on(stream_, where).id, contents, !owns_graph_);
    } catch (...) {
      discard();
      throw;
    }
    if (owns_graph_) return;
    this_thread().body_contents = static_cast<resource*>(&contents);
    this_thread().body_capture = record_->id;
  }

  capture_session(const capture_session&) = delete;
  capture_session& operator=(const capture_session&) = delete;

  ~capture_session() {
    this_thread().body_contents = outer_body_contents_;
    this_thread().body_capture = outer_body_capture_;
    const context_scope scope(context_);
    if (open_) discard();
    end_capture(*record_);
    if (owns_graph_) close_captured_streams();
  }

  // Ends the capture, and returns its graph. Throws if any call failed during the capture.
  cudaGraph_t finish() {
    if (capture_has_failed(*record_) || this_thread().errors != errors_at_start_) {
      fail("an error inside the capture was caught, so the graph would be incomplete", {}, where_);
    }
    const context_guard guard(context_, where_);
    if (record_->temporaries.load() != nullptr) temporaries_of(*record_).finish(stream_, where_);
    require(join_forks(), "joining a capture's forks", where_);
    cudaGraph_t graph = nullptr;
    const cudaError_t status = clear_last_error(cudaStreamEndCapture(stream_, &graph));
    open_ = status != cudaSuccess;
    require(status, "ending a capture", where_);
    return graph;
  }

 private:
  // Makes the origin stream depend on every captured node. That joins all forks without touching
  // their streams, which may be foreign or unknown to the library.
  cudaError_t join_forks() const {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cudaGraph_t graph = nullptr;
    cudaError_t status = cudaStreamGetCaptureInfo(stream_, &capture, nullptr, &graph);
    if (status != cudaSuccess) return status;
    if (capture != cudaStreamCaptureStatusActive) return cudaErrorStreamCaptureInvalidated;
    std::size_t count = 0;
    status = cudaGraphGetNodes(graph, nullptr, &count);
    if (status != cudaSuccess || count == 0) return status;
    std::vector<cudaGraphNode_t> nodes(count);
    status = cudaGraphGetNodes(graph, nodes.data(), &count);
    if (status != cudaSuccess) return status;
    return CUDASAFE_CUDA13_NAME(cudaStreamUpdateCaptureDependencies, _v2)(
        stream_, nodes.data(), nullptr, count, cudaStreamSetCaptureDependencies);
  }

  static bool invalidated(cudaStream_t stream) noexcept {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    clear_last_error(cudaStreamIsCapturing(stream, &status));
    return status == cudaStreamCaptureStatusInvalidated;
  }

  // Ends a failed capture, and destroys its graph where that is safe.
  void discard() noexcept {
    // If both captures are invalidated, ending both would make the driver free the body twice.
    if (outer_ != nullptr && invalidated(outer_) && invalidated(stream_)) return;
    clear_last_error(join_forks());
    cudaGraph_t graph = nullptr;
    const cudaError_t status = clear_last_error(cudaStreamEndCapture(stream_, &graph));
    if (status != cudaSuccess && !owns_graph_) contents_.lost_body = true;
    if (status == cudaSuccess && owns_graph_ && !contents_.lost_body)
      clear_last_error(cudaGraphDestroy(graph));
    open_ = false;
  }

  graph_state& contents_;
  cudaStream_t stream_;
  cudaStream_t outer_;
  context_record& context_;
  bool owns_graph_;
  bool open_ = true;
  source_line where_;
  std::uint64_t errors_at_start_;
  capture_record* record_ = nullptr;
  const void* outer_body_contents_ = this_thread().body_contents;
  unsigned long long outer_body_capture_ = this_thread().body_capture;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
