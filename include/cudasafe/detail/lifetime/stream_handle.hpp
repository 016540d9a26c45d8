// The internal state of a `stream_ref`, and operations on the stream that it refers to.
#pragma once

#include <cudasafe/detail/lifetime/reclaimer.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct stream_handle {
  cudaStream_t native = nullptr;
  int device = -1;  // -1 once moved from
  context_record* context = nullptr;
  timeline* owned = nullptr;  // null for a foreign stream
  unsigned long long id = 0;  // set only for an owned stream
};

// The stream must be owned. These fields are then constant, so no lock is needed.
inline stream_handle handle_of(timeline& line) noexcept {
  return {line.stream, line.context.device, &line.context, &line, line.key};
}

inline stream_handle foreign_handle(cudaStream_t stream, source_line where) {
  require_outside_callback();
  context_record& context = context_of(stream, where);
  return {stream, context.device, &context};
}

inline context_record& context_of(const stream_handle& stream, source_line where) {
  if (stream.device < 0) fail("the object has been moved from", {{"type", "stream"}}, where);
  return *stream.context;
}

inline void require_alive(const registry_lock& /*held*/, const stream_handle& stream,
                          source_line where) {
  context_of(stream, where);
  if (stream.owned != nullptr &&
      (stream.owned->bound != timeline::binding::owned || stream.owned->key != stream.id)) {
    fail("the stream has been destroyed; keep it alive while a stream_ref names it", {}, where);
  }
}

inline void require_alive(const stream_handle& stream, source_line where) {
  require_alive(registry_lock(), stream, where);
}

// Notes that the user has the stream's raw handle, and could begin a capture on it at any time. An
// event that is due is recorded now, while that is still possible.
CUDASAFE_OUTLINED inline void expose(const stream_handle& stream, source_line where) {
  mark event_due{stream.owned};
  if (const registry_lock state; true) {
    require_alive(state, stream, where);
    if (event_due.line == nullptr || std::exchange(event_due.line->exposed, true)) return;
    const timeline& line = *event_due.line;
    event_due.tick = line.event_due > line.last_ordered ? line.event_due : line.last_ordered;
  }
  // A background thread may be recording an event on the stream. Wait for it, so that the event
  // does not land in the user's capture.
  for (;; pause_briefly()) {
    if (const registry_lock state; event_due.line->loans == 0) break;
  }
  require(ensure_event(event_due), "recording an event", where);
}

// The same, for a handle that the user keeps, and may also use for waits that the library cannot
// see.
inline void expose_to_raw_calls(const stream_handle& stream, source_line where) {
  expose(stream, where);
  if (stream.owned == nullptr || stream.owned->has_raw_calls.exchange(true)) return;
  if (sanitizer() != nullptr) sanitizer()->exposed(*stream.owned);
}

// Destroys an owned stream, now or as soon as that is safe. Its work still runs.
CUDASAFE_OUTLINED inline void close_stream(timeline& line) noexcept {
  resource* unreferenced = nullptr;
  if (const registry_lock state; true) {
    line.bound = timeline::binding::closing;
    for (resource* item : line.pending_enqueue_refs) {
      item->tracking.uses.add(line.advance());
      --item->tracking.pending_enqueues;
      registry::drop_reference(*item, unreferenced);
    }
    line.pending_enqueue_refs.clear();
  }
  try_to_close(line);
  release_loop::run(unreferenced, deleters::deferred, &line);
  start_reclaimer_if_wanted();
}

// The library's own stream in a context, which is created on first use.
CUDASAFE_COLD inline stream_handle service_stream(context_record& context, source_line where) {
  if (const registry_lock state; state->timelines_of(context).service != nullptr)
    return handle_of(*context.timelines->service);
  timeline& fresh = open_stream(context, 0, where);
  if (const registry_lock state; context.timelines->service == nullptr)
    return handle_of(*(context.timelines->service = &fresh));
  close_stream(fresh);
  return handle_of(*context.timelines->service);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
