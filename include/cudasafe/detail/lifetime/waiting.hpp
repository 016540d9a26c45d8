// The host's waits for resources.
#pragma once

#include <cudasafe/detail/lifetime/keeping.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Throws what a callback at or before `point` threw, once.
CUDASAFE_OUTLINED inline void rethrow_from(mark point) {
  std::exception_ptr thrown;
  if (const registry_lock state; point.line->exception_tick <= point.tick)
    thrown = std::exchange(point.line->exception, nullptr);
  if (thrown) std::rethrow_exception(thrown);
}

// Every use so far, through holders too, as far as they can be seen.
CUDASAFE_OUTLINED inline mark_set visible_uses(resource& item, source_line where) {
  // The driver tells us of a foreign graph's end from its own thread, a moment later.
  for (deadline limit(250 * milliseconds);; pause_briefly()) {
    mark_set uses;
    bool recording = false;
    bool unseen = false;
    bool awaited = false;
    if (const registry_lock state; true) {
      traversal(*state).from(item, &resource_tracking::holders, [&](resource& user) {
        recording = recording || user.tracking.open_captures > 0;
        unseen = unseen || user.tracking.uses_unseen;
        awaited = awaited || user.tracking.awaited_calls > 0;
        for (const mark use : user.tracking.uses) uses.add(use);
        // The marks of an unreferenced holder belong to the thread that is disposing of it.
        if (user.tracking.references > 0) user.tracking.uses.drop_completed();
        return true;
      });
    }
    if (recording) {
      fail(
          "an open capture refers to the buffer, and has only recorded its work; read it after "
          "the launch",
          {}, where);
    }
    if (awaited) {
      fail("a call that returned ncclInProgress uses the buffer; once it is ready, sync its stream",
           {}, where);
    }
    if (!unseen) return uses;
    if (limit.passed()) {
      fail(
          "a graph that cudasafe did not capture refers to the buffer, and its launches cannot be "
          "seen; destroy that graph first",
          {}, where);
    }
  }
}

// Blocks until the host can touch the resource. Throws if that work faulted, or if a callback on
// its way threw, since the contents are then not what the program computed.
CUDASAFE_OUTLINED inline void wait_for_uses(resource& item, source_line where) {
  require_outside_callback();
  const mark_set uses = visible_uses(item, where);
  for (const mark point : uses) require(try_wait(point), "waiting for the GPU", where);
  for (const mark point : uses) collect(point.line, deleters::run);
  for (const mark point : uses) rethrow_from(point);
}

// Disposes of all that the GPU has finished with, on every stream.
CUDASAFE_COLD inline void collect_everything() {
  require_outside_callback();
  const bool may_wait = !this_thread().in_background && this_thread().releasing == nullptr;
  for (deadline limit(seconds);; pause_briefly()) {
    collect_watched(deleters::run);
    const registry_lock state;
    const bool settled = state->background_collectors == 0 && state->finalizer_count == 0;
    if (settled || !may_wait || limit.passed()) return;
  }
}

// Waits until the memory of every buffer destroyed so far can be reused. A stream that someone
// else is capturing cannot be waited for, and is passed over. Returns whether it waited at all.
CUDASAFE_COLD inline bool finish_pending_releases(source_line where) {
  // One release can lead to the next, but other threads must not keep this one here for good.
  constexpr int most_rounds = 16;
  for (int round = 0; round < most_rounds; ++round) {
    collect_everything();
    mark_set pending;
    if (const registry_lock state; true) {
      for (timeline* line : state->watched) {
        const mark point = last_release(*line);
        if (!line->reached(point.tick) || line->holds_memory()) pending.add(point);
      }
    }
    bool waited = false;
    for (const mark point : pending) {
      const cudaError_t status = try_wait(point);
      if (status == cudaErrorStreamCaptureUnsupported || status == cudaErrorNotReady) continue;
      require(status, "waiting for pending releases", where);
      waited = true;
    }
    if (!waited) return round > 0;
  }
  return true;
}

// Collects host memory that the GPU has finished with. Returns the bytes in blocks of about
// `block_bytes` that it has not. Unless `thorough`, only the likeliest stream is asked.
CUDASAFE_OUTLINED inline std::int64_t collect_host_memory(std::int64_t block_bytes, bool thorough) {
  timeline* line = nullptr;
  if (const registry_lock state; parked_host_bytes(*state, block_bytes) > 0)
    line = state->last_host_release;
  if (thorough) {
    collect_watched(deleters::deferred);
  } else {
    if (line != nullptr) poll(*line);
    collect(line, deleters::deferred);
  }
  const registry_lock state;
  return parked_host_bytes(*state, block_bytes);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
