// Finds the holder that keeps a capture's resources alive, whether the library or other code began
// the capture.
#pragma once

#include <cudasafe/detail/lifetime/keeping.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct capture_state {
  bool active = false;
  unsigned long long id = 0;
  cudaGraph_t graph = nullptr;
};

CUDASAFE_OUTLINED inline capture_state capture_on(cudaStream_t stream, source_line where) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  require(process_state<known_contexts>().is_capturing(stream, &status),
          "asking whether a stream is capturing", where);
  if (status == cudaStreamCaptureStatusNone) return {};
  capture_state state{.active = true};
  require(cudaStreamGetCaptureInfo(stream, &status, &state.id, &state.graph), "reading a capture",
          where);
  if (status != cudaStreamCaptureStatusActive) {
    fail(cudaErrorStreamCaptureInvalidated, "adding to a capture", {}, where);
  }
  return state;
}

struct capture_record {
  unsigned long long id;
  resource* contents;             // keeps alive what the capture refers to
  bool is_body = false;           // it captures the body of an if or while node
  atomic<resource*> temporaries;  // the temporaries' shared memory, which `contents` keeps
  resource* work = nullptr;       // has the captured work's accesses; `contents` keeps it too
};

// Registers a capture that the library began. Until `end_capture`, `contents` is made to keep every
// resource that the captured calls use.
inline capture_record& register_capture(unsigned long long id, resource& contents, bool is_body) {
  capture_record* record = new capture_record{id, &contents, is_body, {}};
  const registry_lock state;
  state->captures[id] = word_of(record);
  ++contents.tracking.open_captures;
  return *record;
}

inline void end_capture(capture_record& record) noexcept {
  if (const registry_lock state; true) {
    state->captures.erase(record.id);
    --record.contents->tracking.open_captures;
  }
  delete &record;
}

// Whether a call under the capture failed, on any thread.
inline bool capture_has_failed(const capture_record& record) {
  const registry_lock state;
  return record.contents->tracking.capture_failed;
}

// The destructor of the CUDA user object below. The driver calls it once a foreign graph and its
// execs have been destroyed, and their launches have finished.
CUDASAFE_COLD inline void foreign_graph_ended(void* subject) {
  const capture_record* record = static_cast<capture_record*>(subject);
  if (const registry_lock state; true) {
    if (state->captures.get(record->id) == word_of(record)) state->captures.erase(record->id);
    // Its launches are over, so the host need not wait for them.
    record->contents->tracking.launches_untracked = false;
    registry::drop_reference(*record->contents, state->released_in_callbacks);
    state->reclaimer_wanted = true;
  }
  delete record;
  start_reclaimer_if_wanted();
}

// Returns the capture's record. If other code began the capture, the record is created here, and
// attached to that graph as a CUDA user object.
CUDASAFE_COLD inline capture_record& record_of(const capture_state& capture, source_line where) {
  if (const registry_lock state; state->captures.get(capture.id) != 0)
    return *pointer_in<capture_record>(state->captures.get(capture.id));
  constexpr const char* operation = "attaching owners to a graph";
  capture_record* record = new capture_record{capture.id, new resource, false, {}};
  record->contents->tracking.launches_untracked = true;
  cudaUserObject_t object = nullptr;
  cudaError_t status =
      cudaUserObjectCreate(&object, record, foreign_graph_ended, 1, cudaUserObjectNoDestructorSync);
  if (status != cudaSuccess) {
    foreign_graph_ended(record);
    fail(status, operation, {}, where);
  }
  status = cudaGraphRetainUserObject(capture.graph, object, 1, cudaGraphUserObjectMove);
  if (status != cudaSuccess) {
    clear_last_error(cudaUserObjectRelease(object, 1));
    fail(status, operation, {}, where);
  }
  const registry_lock state;
  std::uint64_t& entry = state->captures[capture.id];
  if (entry == 0) entry = word_of(record);
  return *pointer_in<capture_record>(entry);
}

// Whether the owner of a buffer that was made under a capture has been destroyed, and its history
// lists all its uses. If so, adds the marks of its initialization to `initialization`.
inline bool died_in_capture(resource& block, mark_set& initialization) {
  const registry_lock state;
  if (block.tracking.references > 1 || block.history->incomplete.load()) return false;
  initialization.add(block.tracking.ready);
  return true;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
