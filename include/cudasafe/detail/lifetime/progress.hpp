// The CUDA calls for a timeline: recording its events, querying them and waiting for them.
#pragma once

#include <cudasafe/detail/lifetime/registry.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Whether this thread may make CUDA calls in `context`. A background thread may use only primary
// contexts, because the user can destroy any other whenever they are not inside a library call.
inline bool may_use_context(const context_record& context) noexcept {
  return context.primary || !this_thread().in_background;
}

// How many events `poll` may query. One query, of the middle event, can recycle half of them.
enum class probes : bool { one, all };

// Queries the timeline's events to learn how far the GPU has progressed. A query costs a third of a
// launch, so this uses a binary search.
CUDASAFE_OUTLINED inline void poll(timeline& line, probes count = probes::all) {
  // A green context's events outlive it, and can be queried from the device's primary context.
  context_record* context = &line.context;
  if (!may_use_context(*context) && context->green)
    context = process_state<known_contexts>().primary[context->device].load();
  if (context == nullptr || !may_use_context(*context)) return;
  const context_scope scope(*context);
  if (scope.status() != cudaSuccess) return;
  const relaxed_capture_guard relaxed;
  for (std::uint64_t unfinished = UINT64_MAX;;) {
    tick_event* probe = nullptr;
    bool has_frees = false;
    if (const registry_lock state; true) {
      const std::size_t candidates = line.events_before(unfinished);
      if (candidates == 0 || line.context.ended.load() != cudaSuccess) return;
      probe = line.events()[unfinished == UINT64_MAX && count == probes::all ? candidates - 1
                                                                             : candidates / 2];
      ++probe->users;
      has_frees = !line.completed(line.last_free);
    }
    cudaError_t status = cudaEventQuery(probe->event);
    // cudaMalloc can take a pool's freed memory only after the host has synchronized with the free,
    // and a query does not count. The event has completed, so this does not block.
    if (status == cudaSuccess && has_frees) status = cudaEventSynchronize(probe->event);
    line.context.observe(status);
    const registry_lock state;
    if (status == cudaSuccess) {
      line.finish(probe->tick);
    } else {
      unfinished = probe->tick;
    }
    line.drop_event(*probe);
    if (count == probes::one) return;
  }
}

// Records the event on `stream`, creating it if necessary. The timeline's context must be current.
inline cudaError_t record_on(timeline& line, cudaStream_t stream, tick_event& record) noexcept {
  cudaEvent_t event = record.event;
  const cudaError_t status =
      event != nullptr ? cudaSuccess : cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  if (status != cudaSuccess) return line.context.observe(status);
  record.event = event;
  return line.context.observe(process_state<known_contexts>().record_event(event, stream));
}

// Records an event after all the timeline's work so far, unless there already is one. The stream
// must not be capturing, and its context must be current.
CUDASAFE_OUTLINED inline cudaError_t record_progress(timeline& line, cudaStream_t stream) {
  const std::uint64_t tick = line.now().tick;
  tick_event* record = nullptr;
  if (const registry_lock state; true) {
    if (line.has_event_for(tick)) return cudaSuccess;
    record = &line.take_event();
  }
  const cudaError_t status = record_on(line, stream, *record);
  if (const registry_lock state; status != cudaSuccess) {
    line.drop_event(*record);
    return status;
  } else if (!line.add_event(*record, tick)) {
    return cudaSuccess;
  }
  poll(line, probes::one);
  return cudaSuccess;
}

// Borrows a stream that the library owns, to enqueue on it outside any call that the user made on
// it. While the loan lasts, the library neither destroys the stream nor begins a capture on it.
class stream_loan {
 public:
  CUDASAFE_OUTLINED explicit stream_loan(timeline& line) : line_(line), scope_(line.context) {
    const bool in_background = this_thread().in_background;
    for (status_ = scope_.status(); status_ == cudaSuccess && stream_ == nullptr;) {
      if (const registry_lock state; true) {
        may_be_captured_ = !line.surely_not_capturing();
        // A background thread cannot know when the user is about to begin or end a capture. It also
        // avoids a stream with a call in progress, which may be blocked on a full launch queue.
        if (line.stream == nullptr ||
            (in_background && (may_be_captured_ || line.calls > 0 || line.exclusive))) {
          status_ = cudaErrorNotReady;
        } else if (!line.exclusive) {
          ++line.loans;
          stream_ = line.stream;
        }
      }
      if (status_ == cudaSuccess && stream_ == nullptr) pause_briefly();
    }
    if (stream_ == nullptr || !may_be_captured_) return;
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    status_ = line.context.observe(cudaStreamIsCapturing(stream_, &capture));
    if (capture != cudaStreamCaptureStatusNone) status_ = cudaErrorStreamCaptureUnsupported;
  }
  stream_loan(const stream_loan&) = delete;
  stream_loan& operator=(const stream_loan&) = delete;
  CUDASAFE_OUTLINED ~stream_loan() {
    if (stream_ == nullptr) return;
    const registry_lock state;
    --line_.loans;
  }

  // Returns cudaSuccess if the stream can be used.
  [[nodiscard]] cudaError_t status() const noexcept { return status_; }
  [[nodiscard]] cudaStream_t stream() const noexcept { return stream_; }
  // Whether a background thread could get the same loan later.
  [[nodiscard]] bool open_to_background() const noexcept {
    return !may_be_captured_ && line_.context.primary;
  }

 private:
  timeline& line_;
  context_scope scope_;
  cudaStream_t stream_ = nullptr;
  cudaError_t status_ = cudaSuccess;
  bool may_be_captured_ = false;
};

// Makes sure that an event has been recorded at or after `point`. If that is impossible now, as
// during a capture, it returns an error and leaves the event due at the stream's next call.
CUDASAFE_OUTLINED inline cudaError_t ensure_event(mark point) {
  timeline& line = *point.line;
  if (const registry_lock state; line.has_event_for(point.tick)) return cudaSuccess;
  cudaError_t status = cudaErrorNotReady;
  if (may_use_context(line.context)) {
    const stream_loan loan(line);
    status = loan.status() == cudaSuccess ? record_progress(line, loan.stream()) : loan.status();
  }
  const registry_lock state;
  if (line.has_event_for(point.tick)) return cudaSuccess;
  if (line.event_due < point.tick) line.event_due = point.tick;
  return status;
}

// Finds out whether `point` has been reached, without waiting, and updates its timeline.
inline void refresh(mark point) {
  ensure_event(point);
  poll(*point.line);
}

// Borrows the earliest event at or after a mark, so that it is not recycled while the caller uses
// it outside the lock. `record()` is null if the mark has been reached, or on failure.
class event_loan {
 public:
  CUDASAFE_OUTLINED explicit event_loan(mark point) : line_(*point.line) {
    status_ = may_use_context(line_.context) ? cudaSuccess : cudaErrorNotReady;
    if (status_ == cudaSuccess && still_exists(line_.context)) status_ = ensure_event(point);
    const registry_lock state;
    if (status_ != cudaSuccess || line_.reached(point.tick)) return;
    record_ = line_.events()[line_.events_before(point.tick)];
    ++record_->users;
  }
  event_loan(const event_loan&) = delete;
  event_loan& operator=(const event_loan&) = delete;
  CUDASAFE_OUTLINED ~event_loan() {
    if (record_ == nullptr) return;
    const registry_lock state;
    line_.drop_event(*record_);
  }

  [[nodiscard]] cudaError_t status() const noexcept { return status_; }
  [[nodiscard]] const tick_event* record() const noexcept { return record_; }

 private:
  timeline& line_;
  tick_event* record_ = nullptr;
  cudaError_t status_;
};

// Makes later work on `stream`, whose timeline is `line`, wait for `point`. The stream's context
// must be current.
CUDASAFE_OUTLINED inline cudaError_t order_after(timeline& line, cudaStream_t stream, mark point) {
  if (const registry_lock state; line.follows(point)) return cudaSuccess;
  const event_loan loan(point);
  if (loan.record() == nullptr) return loan.status();
  const cudaError_t status =
      line.context.observe(cudaStreamWaitEvent(stream, loan.record()->event, 0));
  const registry_lock state;
  if (status == cudaSuccess) line.followed.add({point.line, loan.record()->tick});
  return status;
}

// Blocks until `point` has completed. If a fault stopped the work instead, returns that fault, even
// if another call saw it first.
CUDASAFE_OUTLINED inline cudaError_t try_wait(mark point) {
  timeline& line = *point.line;
  const event_loan loan(point);
  cudaError_t status = loan.status();
  if (loan.record() != nullptr) {
    const context_scope scope(line.context);
    const relaxed_capture_guard relaxed;
    status = scope.status();
    if (status == cudaSuccess)
      status = line.context.observe(cudaEventSynchronize(loan.record()->event));
  }
  const registry_lock state;
  if (loan.record() != nullptr && status == cudaSuccess) line.finish(loan.record()->tick);
  const cudaError_t ended = line.context.ended.load();
  if (line.completed(point.tick) || ended == cudaErrorContextIsDestroyed) return cudaSuccess;
  return ended != cudaSuccess ? ended : status;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
