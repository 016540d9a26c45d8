// One capture that the library began, from start to certain end.
#pragma once

#include <cudasafe/graph/graph_state.hpp>
#include <cudasafe/runtime/stream_handle.hpp>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class capture_session {
 public:
  // Records into `body` if given, and else into a new graph. `contents` keeps what the work uses.
  // `outer` is the stream whose capture holds the body's node.
  capture_session(const stream_handle& stream, graph_state& contents, source_line where,
                  cudaGraph_t body = nullptr, cudaStream_t outer = nullptr)
      : contents_(contents),
        stream_(stream.native),
        outer_(outer),
        device_(stream.device),
        owns_graph_(body == nullptr),
        where_(where),
        errors_at_start_(this_thread().errors) {
    const device_guard guard(device_numbered(device_), where);
    const ledger_lock books;
    require_alive(stream, where);
    if (stream_ == cudaStreamLegacy)
      fail("the default stream cannot be captured; use a cudasafe::stream", {}, where);
    if (capture_on(stream_, where).active) fail("the stream is already under capture", {}, where);
    // Its earlier work cannot be stamped until the capture ends.
    timeline& line = timeline_of(*books, stream, where);
    if (line.users > 0)
      fail("another call is giving the stream work; capture on a stream of its own", {}, where);
    require(line.cover(line.now().tick), "recording an event", where);

    line.captured = true;

    // This thread is stopped from unsafe calls, and other threads cannot spoil the capture.
    // A body leaves that to the outer capture, so that one unsafe call does not spoil both.
    const cudaStreamCaptureMode mode =
        owns_graph_ ? cudaStreamCaptureModeThreadLocal : cudaStreamCaptureModeRelaxed;
    require(owns_graph_ ? cudaStreamBeginCapture(stream_, mode)
                        : cudaStreamBeginCaptureToGraph(stream_, body, nullptr, nullptr, 0, mode),
            "beginning a capture", where);
    try {
      id_ = capture_on(stream_, where).id;
      books->captures.push_back({id_, &contents});
      ++contents.open_captures;
    } catch (...) {
      discard();
      throw;
    }
  }

  capture_session(const capture_session&) = delete;
  capture_session& operator=(const capture_session&) = delete;

  ~capture_session() {
    const device_scope scope(device_);
    if (open_) discard();
    const ledger_lock books;
    books->captures.erase_if([&](const capture_record& record) { return record.id == id_; });
    --contents_.open_captures;
    books->collect_some();
  }

  cudaGraph_t finish() {
    if (const ledger_lock books; contents_.spoilt || this_thread().errors != errors_at_start_) {
      fail("an error inside the capture was caught, so the graph would be incomplete", {}, where_);
    }
    const device_guard guard(device_numbered(device_), where_);
    require(join_forks(), "joining a capture's forks", where_);
    cudaGraph_t graph = nullptr;
    const cudaError_t status = forget(cudaStreamEndCapture(stream_, &graph));
    open_ = status != cudaSuccess;
    require(status, "ending a capture", where_);
    return graph;
  }

 private:
  // Making the origin depend on every node joins all forks without touching their streams, which
  // may be foreign, or unknown to us.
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
    forget(cudaStreamIsCapturing(stream, &status));
    return status == cudaStreamCaptureStatusInvalidated;
  }

  void discard() noexcept {
    // Ending both would make the driver free the body twice.
    if (outer_ != nullptr && invalidated(outer_) && invalidated(stream_)) return;
    forget(join_forks());
    cudaGraph_t graph = nullptr;
    const cudaError_t status = forget(cudaStreamEndCapture(stream_, &graph));
    if (status != cudaSuccess && !owns_graph_) contents_.lost_body = true;
    if (status == cudaSuccess && owns_graph_ && !contents_.lost_body)
      forget(cudaGraphDestroy(graph));
    open_ = false;
  }

  graph_state& contents_;
  cudaStream_t stream_;
  cudaStream_t outer_;
  int device_;
  bool owns_graph_;
  bool open_ = true;
  source_line where_;
  std::uint64_t errors_at_start_;
  unsigned long long id_ = 0;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
