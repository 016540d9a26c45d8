// What each open capture keeps alive.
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
  resource* contents;             // keeps what the capture refers to
  bool is_body = false;           // of an if or while node
  atomic<resource*> temporaries;  // the memory that they share, which `contents` keeps
};

// Makes `contents` keep what a capture that the library began refers to, until `end_capture`.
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
inline bool is_spoilt(const capture_record& record) {
  const registry_lock state;
  return record.contents->tracking.spoilt;
}

// The driver calls this when a foreign graph, its execs and their launches are all over.
CUDASAFE_COLD inline void foreign_graph_ended(void* subject) {
  const capture_record* record = static_cast<capture_record*>(subject);
  if (const registry_lock state; true) {
    if (state->captures.get(record->id) == word_of(record)) state->captures.erase(record->id);
    // Its launches are over, so the host need not wait for them.
    record->contents->tracking.uses_unseen = false;
    registry::drop_reference(*record->contents, state->orphans);
    state->reclaimer_wanted = true;
  }
  delete record;
  start_reclaimer_if_wanted();
}

// If someone else began the capture, its record is made here, and their graph is given it.
CUDASAFE_COLD inline capture_record& record_of(const capture_state& capture, source_line where) {
  if (const registry_lock state; state->captures.get(capture.id) != 0)
    return *pointer_in<capture_record>(state->captures.get(capture.id));
  constexpr const char* operation = "attaching owners to a graph";
  capture_record* record = new capture_record{capture.id, new resource, false, {}};
  record->contents->tracking.uses_unseen = true;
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

// Whether a buffer that was made under a capture has died, and was used nowhere but where its
// history says. If so, gives the marks of its initialization.
inline bool died_in_capture(resource& block, mark_set& initialization) {
  const registry_lock state;
  if (block.tracking.references > 1 || block.history->incomplete.load()) return false;
  initialization.add(block.tracking.ready);
  return true;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
