// CUDA events without timing.
#pragma once

#include <cudasafe/detail/lifetime/ordering.hpp>
#include <cudasafe/runtime/device.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Owns a CUDA event: a point in a stream's work that other streams or the host can wait for. An
/// event that has never been recorded counts as complete.
class event {
 public:
  /// Creates an event that streams of the current device can record.
  /// @throws cuda_error if there is no GPU, or CUDA cannot create the event.
  explicit event(source_line where = {}) : event(device::current(where), where) {}
  /// Creates an event that streams of `home` can record. Streams of any device can wait for it.
  explicit event(device home, source_line where = {})
      : event(detail::context_on(home.id(), where), cudaEventDisableTiming, where) {}

  CUDASAFE_MOVE_ONLY(event);

  /// Blocks until the work before the event has finished. Unlike a stream's `synchronize`, it does
  /// not rethrow the exceptions of host callbacks.
  /// @pre The event was not last recorded during a capture.
  /// @throws usage_error if it was, or if it has been moved from.
  /// @throws cuda_error if work on the GPU has faulted.
  ///
  /// ```cpp
  /// first.record(start);
  /// start.synchronize();
  /// ```
  void synchronize(source_line where = {}) const {
    inside_.checked("event", where).observe(true, where);
  }

  /// Another name for `synchronize`.
  void sync(source_line where = {}) const { synchronize(where); }

  /// Returns whether the work before the event has finished, without waiting for it. It has the
  /// precondition and exceptions of `synchronize`.
  [[nodiscard]] bool query(source_line where = {}) const {
    return inside_.checked("event", where).observe(false, where);
  }

  /// Another name for `query`.
  [[nodiscard]] bool done(source_line where = {}) const { return query(where); }

  /// The CUDA handle. The event still owns it, so do not destroy it.
  [[nodiscard]] cudaEvent_t native(source_line where = {}) const {
    detail::event_state& state = inside_.checked("event", where);
    state.expose();
    return state.handle;
  }

 private:
  friend struct detail::access;

  event(detail::context_record& home, unsigned flags, source_line where)
      : inside_(detail::owner<detail::event_state>::make(home, flags, where)) {}

  detail::owner<detail::event_state> inside_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI
