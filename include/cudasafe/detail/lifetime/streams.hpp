// Assigns timelines to streams, and creates and destroys the streams that the library owns.
#pragma once

#include <cudasafe/detail/lifetime/progress.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Requires the lock. Detaches a timeline from its stream. Returns the callback's exception that the
// stream can no longer rethrow, if there is one.
inline std::exception_ptr unbind(timeline_pool& pool, timeline& line) noexcept {
  if (pool.by_key.get(line.key) == word_of(&line)) pool.by_key.erase(line.key);
  line.bound = timeline::binding::none;
  line.ordering = nullptr;
  line.followed.clear();
  line.reusable.clear();
  return std::exchange(line.exception, nullptr);
}

// Destroys a `closing` stream. If it is in use or capturing, or no event could be recorded after
// its work, the timeline is watched instead, and this is tried again later.
CUDASAFE_COLD inline void try_to_close(timeline& line) {
  if (const registry_lock state; true) {
    if (line.bound != timeline::binding::closing || line.exclusive) return;
    const thread_state& thread = this_thread();
    if (line.calls + line.loans > 0 || thread.in_callback || !may_use_context(line.context) ||
        (thread.in_background && !line.surely_not_capturing())) {
      return state->watch(line);
    }
    line.exclusive = true;
  }
  const context_scope scope(line.context);
  const relaxed_capture_guard relaxed;
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  cudaError_t status = scope.status();
  if (status == cudaSuccess) status = cudaStreamIsCapturing(line.stream, &capture);
  const bool capturing = capture != cudaStreamCaptureStatusNone;
  if (status == cudaSuccess && !capturing) status = record_progress(line, line.stream);
  if (!capturing && (status == cudaSuccess || loses_context(line.context.observe(status)))) {
    status = cudaStreamDestroy(line.stream);
    report_if_failed(status, "destroying a stream");
  }
  const bool closed =
      ends_all_work(line.context.observe(status)) || (status == cudaSuccess && !capturing);
  std::exception_ptr unclaimed;
  if (const registry_lock state; true) {
    line.exclusive = false;
    if (capturing) state->closing_in_capture[word_of(&line)] = 1;
    if (!closed) return state->watch(line);
    state->closing_in_capture.erase(word_of(&line));
    line.stream = nullptr;
    unclaimed = unbind(line.context.timelines->streams, line);
  }
  report_callback_exception(unclaimed);
}

// Call this when a capture has ended, to destroy the streams that had to wait for that.
CUDASAFE_COLD inline void close_captured_streams() {
  word_map lines;
  if (const registry_lock state; true) std::swap(lines, state->closing_in_capture);
  for (const word_map::entry& entry : lines) try_to_close(*pointer_in<timeline>(entry.key));
}

// Returns a timeline of the pool that is bound to no key, with the caller counted in its `calls`.
// It tries to reuse two old ones before it makes a new one. So the pool stays within a constant
// factor of the busy timelines, and the cost does not depend on the pool's size.
CUDASAFE_COLD inline timeline& take_timeline(context_record& context,
                                             timeline_pool context_timelines::* which) {
  // A stream that is idle now may be used again, so nothing is reused until the pool has this many.
  constexpr std::size_t few = 32;
  // A timeline that holds a callback's exception is not reused until the pool has this many,
  // because its foreign stream may still be synchronized, which rethrows it.
  constexpr std::size_t many = 1024;
  const bool for_release = which == &context_timelines::release_streams;
  for (int tries = 2;; --tries) {
    timeline* line = nullptr;
    if (const registry_lock state; true) {
      context_timelines& timelines = state->timelines_of(context);
      timeline_pool& pool = timelines.*which;
      if (tries == 0 || pool.all.size() < (for_release ? 4 : few)) {
        line = new timeline(context, timelines.spare_events);
        line->calls = 1;
        pool.all.push_back(line);
        state->timelines.push_back(line);
        return *line;
      }
      line = pool.all[pool.next_candidate++ % pool.all.size()];
      if (line->bound == timeline::binding::owned && !for_release) continue;
    }
    try_to_close(*line);
    refresh(line->now());
    std::exception_ptr unclaimed;
    if (const registry_lock state; true) {
      timeline_pool& pool = context.timelines->*which;
      if (!line->idle() || (line->stream != nullptr && !for_release) ||
          !line->pending_enqueue_refs.empty() || (line->exception && pool.all.size() < many)) {
        continue;
      }
      unclaimed = unbind(pool, *line);
      line->calls = 1;
    }
    report_callback_exception(unclaimed);
    return *line;
  }
}

// Creates a stream for a timeline from `take_timeline`. The context must be current.
CUDASAFE_COLD inline cudaError_t create_stream(timeline& line, int priority) {
  const relaxed_capture_guard relaxed;
  cudaStream_t stream = nullptr;
  unsigned long long id = 0;
  cudaError_t status = cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority);
  if (status != cudaSuccess) return line.context.observe(status);
  status = line.context.observe(cudaStreamGetId(stream, &id));
  if (status != cudaSuccess) return clear_last_error(cudaStreamDestroy(stream)), status;
  const registry_lock state;
  line.stream = stream;
  line.key = id;
  line.exposed = line.captured = false;
  return cudaSuccess;
}

CUDASAFE_COLD inline timeline& open_stream(context_record& context, int priority,
                                           source_line where) {
  const context_guard guard(context, where);
  timeline& line = take_timeline(context, &context_timelines::streams);
  const cudaError_t status = create_stream(line, priority);
  if (const registry_lock state; true) {
    --line.calls;
    if (status == cudaSuccess) {
      line.bound = timeline::binding::owned;
      line.made_at = where;
      line.has_raw_calls.store(false);
      context.timelines->streams.by_key[line.key] = word_of(&line);
    }
  }
  require(status, "creating a stream", where, {{"device", context.device}, {"priority", priority}});
  return line;
}

// Binds a timeline to a foreign stream, unless another thread has just done so. The key is the
// stream's id, because CUDA reuses handles but not ids.
CUDASAFE_COLD inline void add_foreign_stream(context_record& context, unsigned long long id) {
  timeline& line = take_timeline(context, &context_timelines::streams);
  const registry_lock state;
  --line.calls;
  std::uint64_t& entry = context.timelines->streams.by_key[id];
  if (entry != 0) return;
  entry = word_of(&line);
  line.bound = timeline::binding::foreign;
  line.key = id;
  line.exposed = true;
  line.made_at = nowhere();
  line.has_raw_calls.store(true);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
