// Waits between streams, events and the host.
#pragma once

#include <cudasafe/runtime/event.hpp>
#include <cudasafe/runtime/submission.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

inline void record_event(const stream_handle& stream, event_state& point, source_line where) {
  holds none;
  const submission work(stream, none, work_kind::other, where);
  if (point.home != stream.device) {
    fail("an event must be recorded on a stream of its own device",
         {{"event's device", point.home}, {"stream's device", stream.device}}, where);
  }
  const ledger_lock books;
  require(cudaEventRecord(point.handle, work.stream()), "recording an event", where);
  point.capture_id = work.capture().id;
  point.recorded = work.line() != nullptr ? work.line()->now() : mark{};
}

inline void wait_for_event(const stream_handle& stream, const event_state& point,
                           source_line where) {
  const device_guard guard(device_numbered(stream.device < 0 ? 0 : stream.device), where);
  const ledger_lock books;
  require_alive(stream, where);
  const capture_state capture = capture_on(stream, where);
  if (capture.active && capture.id != point.capture_id) {
    fail("a capture can wait only for work of the same capture; wait before it begins", {}, where);
  }
  timeline* line = capture.active ? nullptr : &timeline_of(*books, stream, where);
  // The wait may draw the stream into the event's capture, where it can no longer be stamped.
  if (line != nullptr && (point.capture_id != 0 || point.recorded_unseen)) {
    require(line->cover(line->now().tick), "recording an event", where);
    line->captured = true;
  }
  require(cudaStreamWaitEvent(stream.native, point.handle, 0), "waiting for an event", where);
  if (line != nullptr && point.recorded.line != nullptr && !point.recorded_unseen) {
    line->note_wait(point.recorded);
  }
}

inline void wait_for_stream(const stream_handle& stream, const stream_handle& other,
                            source_line where) {
  if (const ledger_lock books; true) require_alive(other, where);
  event_state point(device_numbered(other.device), cudaEventDisableTiming, where);
  record_event(other, point, where);
  wait_for_event(stream, point, where);
}

// Asks CUDA with `probe` whether the stream's work is done, and draws the consequences if so.
CUDASAFE_OUTLINED inline bool observe_stream(const stream_handle& stream,
                                             cudaError_t (*probe)(cudaStream_t),
                                             source_line where) {
  const device_guard guard(device_numbered(stream.device < 0 ? 0 : stream.device), where);
  mark point;
  unsigned long long stream_id = 0;
  {
    const ledger_lock books;
    require_alive(stream, where);
    if (capture_on(stream, where).active) {
      fail("the host cannot wait for a stream under capture, whose work is only recorded", {},
           where);
    }
    point = timeline_of(*books, stream, where).now();
    stream_id = point.line->stream_id;
  }
  {
    const spare_captures relaxed;
    const cudaError_t status = forget(probe(stream.native));
    if (status == cudaErrorNotReady) return false;
    require(status, "waiting for a stream", where);
    const ledger_lock books;
    point.line->finish(point.tick);
    books->collect();
  }
  if (const std::exception_ptr thrown = process_state<inbox>().take_exception(stream_id)) {
    std::rethrow_exception(thrown);
  }
  return true;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
