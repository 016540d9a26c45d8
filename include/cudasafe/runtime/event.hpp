#pragma once

#include <cudasafe/detail/lifetime/ordering.hpp>
#include <cudasafe/runtime/device.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// A point in a stream's work, for other streams or the host to wait for. Until a stream records
/// it, it counts as reached.
class event {
 public:
  /// An event for streams of the current device.
  explicit event(source_line where = {}) : event(device::current(where), where) {}
  /// An event for streams of `home`. Streams of any device can wait for it.
  explicit event(device home, source_line where = {})
      : event(detail::context_on(home.id(), where), cudaEventDisableTiming, where) {}

  CUDASAFE_MOVE_ONLY(event);

  /// Blocks until the GPU has reached the event.
  void synchronize(source_line where = {}) const {
    inside_.checked("event", where).observe(true, where);
  }

  /// Another name for `synchronize`.
  void sync(source_line where = {}) const { synchronize(where); }

  /// Whether the GPU has reached the event.
  [[nodiscard]] bool query(source_line where = {}) const {
    return inside_.checked("event", where).observe(false, where);
  }

  /// Another name for `query`.
  [[nodiscard]] bool done(source_line where = {}) const { return query(where); }

  /// The CUDA handle, which stays the event's own.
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
