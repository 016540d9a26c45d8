// What the library knows of a stream that it was given.
#pragma once

#include <cudasafe/runtime/driver.hpp>
#include <cudasafe/runtime/ledger_lock.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct stream_handle {
  cudaStream_t native = nullptr;
  int device = -1;            // -1 once moved from
  timeline* owned = nullptr;  // null for a foreign stream
  unsigned long long id = 0;  // of an owned stream
};

inline stream_handle handle_of(timeline& line) noexcept {
  return {line.stream, line.device, &line, line.stream_id};
}

inline stream_handle foreign_handle(cudaStream_t stream, source_line where) {
  const bool is_default =
      stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
  return {stream, is_default ? device::current(where).id() : device_of(stream, where)};
}

// Under the lock.
inline void require_alive(const stream_handle& stream, source_line where) {
  if (stream.device < 0) fail("the object has been moved from", {{"type", "stream"}}, where);
  if (stream.owned != nullptr &&
      (stream.owned->bound != timeline::binding::owned || stream.owned->stream_id != stream.id)) {
    fail("the stream has been destroyed; keep it alive while a stream_ref names it", {}, where);
  }
}

struct capture_state {
  bool active = false;
  unsigned long long id = 0;
  cudaGraph_t graph = nullptr;
};

CUDASAFE_OUTLINED inline capture_state capture_on(cudaStream_t stream, source_line where) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  require(cudaStreamIsCapturing(stream, &status), "asking whether a stream is capturing", where);
  if (status == cudaStreamCaptureStatusNone) return {};
  capture_state state{.active = true};
  require(cudaStreamGetCaptureInfo(stream, &status, &state.id, &state.graph), "reading a capture",
          where);
  if (status != cudaStreamCaptureStatusActive) {
    fail(cudaErrorStreamCaptureInvalidated, "adding to a capture", {}, where);
  }
  return state;
}

// Under the lock.
inline capture_state capture_on(const stream_handle& stream, source_line where) {
  if (stream.owned != nullptr && stream.owned->surely_not_capturing()) return {};
  const capture_state state = capture_on(stream.native, where);
  if (stream.owned != nullptr) stream.owned->captured = state.active;
  return state;
}

// The stream must not be capturing: asking for its id would destroy the capture.
CUDASAFE_OUTLINED inline timeline& timeline_of(ledger& books, const stream_handle& stream,
                                               source_line where) {
  if (stream.owned != nullptr) return *stream.owned;
  unsigned long long id = 0;
  require(cudaStreamGetId(stream.native, &id), "identifying a stream", where);
  return books.lines.find(stream.device, id);
}

// The library's own stream on a device.
CUDASAFE_OUTLINED inline stream_handle service_stream(ledger& books, int device,
                                                      source_line where) {
  timeline*& service = books.devices[device].service;
  if (service == nullptr) {
    const device_guard guard(device_numbered(device), where);
    service = &books.lines.open(device, 0, where);
  }
  return handle_of(*service);
}

// Orders what `stream` is given from now on after `point`.
CUDASAFE_OUTLINED inline void order_after(stream_in_hand target, mark point, source_line where) {
  if (target.line->follows(point)) return;
  require(point.line->cover(point.tick), "ordering one stream after another", where);
  require(cudaStreamWaitEvent(target.stream, point.line->event_for(point.tick), 0),
          "ordering one stream after another", where);
  target.line->note_wait(point);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
