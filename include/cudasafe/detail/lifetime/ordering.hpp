// Implements events, and makes streams or the host wait for events and streams.
#pragma once

#include <cudasafe/detail/lifetime/submission.hpp>
#include <cudasafe/detail/lifetime/waiting.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Notes that the host has seen `point` complete, and releases what was waiting for it.
// `synchronized` is false if the host learned that only from a query, or through another stream.
CUDASAFE_OUTLINED inline void note_completed(mark point, bool synchronized) {
  timeline& line = *point.line;
  bool has_frees = false;
  bool has_work = false;
  if (const registry_lock state; true) {
    has_frees = !synchronized && !line.completed(line.last_free);
    if (!has_frees) line.finish(point.tick);
    has_work = line.watched || state->released_in_callbacks != nullptr ||
               state->finalizers != nullptr || state->left_for_user_threads != nullptr;
  }
  // Frees are pending that the host has not synchronized with. Only `poll` does that, which lets
  // cudaMalloc take the memory, so it must be the one to advance the timeline.
  if (has_frees) refresh(point);
  if (has_work) collect(&line, deleters::run);
}

// The state of an `event`. It is a resource because a graph's event nodes keep it alive.
class event_state final : public resource {
 public:
  event_state(context_record& made_in, unsigned flags, source_line where) : home(made_in) {
    context = &home;
    const context_guard guard(home, where);
    require(cudaEventCreateWithFlags(&handle, flags), "creating an event", where);
  }
  ~event_state() override {
    delete sanitizer_note;  // still set for an event on the stack, which no release destroys
    const context_scope scope(home);
    const relaxed_capture_guard relaxed;
    if (scope.status() == cudaSuccess)
      report_if_failed(cudaEventDestroy(handle), "destroying an event");
  }

  // Notes that a graph or raw code may also record the event, so `recorded_` cannot be trusted.
  void expose() {
    if (const registry_lock state; std::exchange(exposed_, true)) return;
    if (sanitizer() != nullptr) sanitizer()->exposed(*this);
  }

  CUDASAFE_OUTLINED void record_on(const stream_handle& stream, source_line where) {
    stream_access access(stream, where);
    if (access.capture().active) access.add_to_capture();
    if (home.device != stream.device) {
      fail("an event must be recorded on a stream of its own device",
           {{"event's device", home.device}, {"stream's device", stream.device}}, where);
    }
    const mark point = access.line() != nullptr ? access.line()->now() : mark{};
    std::uint64_t version = 0;
    if (const registry_lock state; true) {
      recorded_ = {};
      // If two threads record the event at once, either may win, so neither stores its mark.
      if (++version_; recorders_++ == 0) version = version_;
    }
    const cudaError_t status = cudaEventRecord(handle, access.stream());
    if (const registry_lock state; true) {
      --recorders_;
      if (status == cudaSuccess) capture_id_ = access.capture().id;
      if (status == cudaSuccess && version == version_) recorded_ = point;
    }
    require(status, "recording an event", where);
    if (sanitizer() != nullptr && point.line != nullptr) sanitizer()->recorded(*this, *point.line);
  }

  CUDASAFE_OUTLINED void await_on(const stream_handle& stream, source_line where) {
    stream_access access(stream, where);
    const snapshot before = read();
    timeline* line = access.line();
    if (line == nullptr && access.capture().id != before.capture_id) {
      fail("a capture can wait only for work of the same capture; wait before it begins", {},
           where);
    }
    if (line != nullptr && before.may_be_captured) {
      // Waiting for an event that was recorded in a capture makes this stream join that capture.
      access.prepare_for_capture();
    } else if (line != nullptr && has_due_event(*line)) {
      require(record_progress(*line, access.stream()), "recording an event", where);
    }
    require(cudaStreamWaitEvent(access.stream(), handle, 0), "waiting for an event", where);
    if (sanitizer() != nullptr && line != nullptr) sanitizer()->awaited(*this, *line);
    const registry_lock state;
    if (line != nullptr && before.recorded.line != nullptr && before.version == version_ &&
        before.recorded.line != line) {
      line->followed.add(before.recorded);
    }
  }

  // Synchronizes with the event or, if `block` is false, queries it. Returns whether it is
  // complete.
  CUDASAFE_OUTLINED bool observe(bool block, source_line where) {
    const snapshot before = read();
    if (before.capture_id != 0)
      fail("the host cannot wait for an event that was recorded under capture", {}, where);
    if (const context_guard guard(home, where); true) {
      const relaxed_capture_guard relaxed;
      const cudaError_t status =
          clear_last_error(block ? cudaEventSynchronize(handle) : cudaEventQuery(handle));
      if (status == cudaErrorNotReady) return false;
      require(status, block ? "waiting for an event" : "querying an event", where);
    }
    if (block && before.recorded.line != nullptr && read().version == before.version)
      note_completed(before.recorded, true);
    if (sanitizer() != nullptr) sanitizer()->host_reached(*this);
    return true;
  }

  context_record& home;
  cudaEvent_t handle = nullptr;

 private:
  struct snapshot {
    mark recorded;
    std::uint64_t version;
    unsigned long long capture_id;
    bool may_be_captured;
  };

  [[nodiscard]] CUDASAFE_OUTLINED snapshot read() const {
    const registry_lock state;
    return {exposed_ ? mark{} : recorded_, version_, capture_id_, exposed_ || capture_id_ != 0};
  }

  static bool has_due_event(const timeline& line) {
    const registry_lock state;
    return line.event_due != 0 || line.last_ordered != 0;
  }

  mark recorded_;                      // its place on a timeline, if known
  unsigned long long capture_id_ = 0;  // the capture that it was last recorded in, if any
  std::uint64_t version_ = 0;          // counts the times that it has been recorded
  int recorders_ = 0;
  bool exposed_ = false;
};

inline void wait_for_stream(const stream_handle& stream, const stream_handle& other,
                            source_line where) {
  event_state point(context_of(other, where), cudaEventDisableTiming, where);
  point.record_on(other, where);
  point.await_on(stream, where);
}

// Synchronizes with the stream or, if `block` is false, queries it. Returns whether its work has
// finished. If so, it first releases what waited for that work, and rethrows a callback's
// exception.
CUDASAFE_OUTLINED inline bool observe_stream(const stream_handle& stream, bool block,
                                             source_line where) {
  mark point;
  mark_set followed;
  bool awaits_work = false;
  if (const stream_access access(stream, where); true) {
    timeline& line = access.refuse_capture(
        "the host cannot wait for a stream under capture, whose work is only recorded");
    if (block) reuse_freed_memory(line, access.stream());
    const registry_lock state;
    point = line.now();
    line.followed.drop_completed();
    followed.add(line.followed);
    awaits_work = !line.pending_enqueue_refs.empty();
  }
  if (awaits_work) {
    if (resource_refs none; true) const submission late(stream, none, work_kind::other, where);
    point = point.line->now();
  }
  if (const context_guard guard(*stream.context, where); true) {
    const relaxed_capture_guard relaxed;
    const cudaError_t status = stream.context->observe(block ? cudaStreamSynchronize(stream.native)
                                                             : cudaStreamQuery(stream.native));
    if (status == cudaErrorNotReady) return false;
    require(status, "waiting for a stream", where);
  }
  note_completed(point, block);
  for (const mark other : followed) note_completed(other, false);
  if (sanitizer() != nullptr) sanitizer()->host_reached(point);
  rethrow_callback_exception(point);
  return true;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
