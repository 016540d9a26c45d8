// Blocks the host until the GPU has finished with a resource, or with all that have been released.
#pragma once

#include <cudasafe/detail/lifetime/keeping.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Rethrows the exception of a callback at or before `point`, if the timeline holds one, and clears
// it.
CUDASAFE_OUTLINED inline void rethrow_callback_exception(mark point) {
  std::exception_ptr thrown;
  if (const registry_lock state; point.line->exception_tick <= point.tick)
    thrown = std::exchange(point.line->exception, nullptr);
  if (thrown) std::rethrow_exception(thrown);
}

// Returns every use of the resource so far, including the uses of its holders. Throws if there may
// be uses that the library cannot wait for.
CUDASAFE_OUTLINED inline mark_set visible_uses(resource& item, source_line where) {
  // The driver reports a foreign graph's destruction from its own thread, a moment later, so retry
  // for a while before failing.
  for (deadline limit(250 * milliseconds);; pause_briefly()) {
    mark_set uses;
    bool recording = false;
    bool untracked = false;
    bool awaited = false;
    if (const registry_lock state; true) {
      traversal(*state).from(item, &resource_tracking::holders, [&](resource& user) {
        recording = recording || user.tracking.open_captures > 0;
        untracked = untracked || user.tracking.launches_untracked;
        awaited = awaited || user.tracking.pending_enqueues > 0;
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
    if (!untracked) return uses;
    if (limit.passed()) {
      fail(
          "a graph that cudasafe did not capture refers to the buffer, and its launches cannot be "
          "seen; destroy that graph first",
          {}, where);
    }
  }
}

// Blocks until the host can safely access the resource. Throws if the work that used it faulted, or
// if an earlier callback on one of its streams threw, since the contents are then not what the
// program meant to compute.
CUDASAFE_OUTLINED inline void wait_for_uses(resource& item, source_line where) {
  require_outside_callback();
  const mark_set uses = visible_uses(item, where);
  for (const mark point : uses) require(try_wait(point), "waiting for the GPU", where);
  for (const mark point : uses) collect(point.line, deleters::run);
  if (sanitizer() != nullptr) sanitizer()->host_reached(item, uses);
  for (const mark point : uses) rethrow_callback_exception(point);
}

// While it exists, work that uses the buffer is refused. The caller keeps the buffer alive.
class host_scope {
 public:
  explicit host_scope(resource& buffer) : buffer_(buffer) {
    const registry_lock state;
    state->held_by_host.push_back(&buffer);
  }
  host_scope(const host_scope&) = delete;
  host_scope& operator=(const host_scope&) = delete;
  ~host_scope() {
    const registry_lock state;
    bool found = false;
    state->held_by_host.erase_if(
        [&](const resource* held) { return held == &buffer_ && !std::exchange(found, true); });
  }

 private:
  resource& buffer_;
};

// Releases everything that the GPU has finished with, on every stream.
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

// Waits until the memory of every buffer destroyed so far can be reused. A stream that other code
// is capturing cannot be waited for, and is skipped. Returns whether it waited at all.
CUDASAFE_COLD inline bool finish_pending_releases(source_line where) {
  // One release can lead to another, so this repeats. The rounds are limited, or other threads that
  // keep releasing could hold this one here forever.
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

// Releases host memory that the GPU has finished with. Returns the bytes still in use in destroyed
// blocks of about `block_bytes`. Unless `thorough`, it polls only the stream on which host memory
// was last parked.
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
