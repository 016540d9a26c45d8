#pragma once

#include <cudasafe/runtime/owner.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// A resource, because a graph's event nodes refer to it.
class event_state final : public resource {
 public:
  event_state(cudasafe::device where_made, unsigned flags, source_line where)
      : home(where_made.id()) {
    const device_guard guard(where_made, where);
    require(cudaEventCreateWithFlags(&handle, flags), "creating an event", where);
  }
  ~event_state() override {
    const spare_captures relaxed;
    swallow(cudaEventDestroy(handle), "destroying an event");
  }

  cudaEvent_t handle = nullptr;
  const int home;
  mark recorded;                      // its place on a timeline, if known
  unsigned long long capture_id = 0;  // the capture that it was last recorded in, if any
  bool recorded_unseen = false;       // a graph or raw code may record it too
};

}  // namespace detail

/// A point in a stream's work, for other streams or the host to wait for. Until a stream records
/// it, it counts as reached.
class event {
 public:
  /// An event for streams of the current device.
  explicit event(source_line where = {}) : event(device::current(where), where) {}
  /// An event for streams of `home`. Streams of any device can wait for it.
  explicit event(device home, source_line where = {})
      : event(home, cudaEventDisableTiming, where) {}

  CUDASAFE_MOVE_ONLY(event);

  /// Blocks until the GPU has reached the event.
  void sync(source_line where = {}) const {
    const detail::spare_captures relaxed;
    detail::require(cudaEventSynchronize(waitable(where)), "waiting for an event", where);
    detail::collect_some();
  }

  /// Whether the GPU has reached the event.
  [[nodiscard]] bool done(source_line where = {}) const {
    const detail::spare_captures relaxed;
    const cudaError_t status = detail::forget(cudaEventQuery(waitable(where)));
    if (status != cudaErrorNotReady) detail::require(status, "querying an event", where);
    return status == cudaSuccess;
  }

  /// The CUDA handle, which stays the event's own.
  [[nodiscard]] cudaEvent_t native(source_line where = {}) const {
    detail::event_state& state = inside_.checked("event", where);
    const detail::ledger_lock books;
    state.recorded_unseen = true;
    return state.handle;
  }

 private:
  friend struct detail::access;
  friend class timed_event;

  event(device home, unsigned flags, source_line where)
      : inside_(detail::owner<detail::event_state>::make(home, flags, where)) {}

  [[nodiscard]] cudaEvent_t waitable(source_line where) const {
    const detail::event_state& state = inside_.checked("event", where);
    const detail::ledger_lock books;
    if (state.capture_id != 0) {
      detail::fail("the host cannot wait for an event that was recorded under capture", {}, where);
    }
    return state.handle;
  }

  detail::owner<detail::event_state> inside_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI
