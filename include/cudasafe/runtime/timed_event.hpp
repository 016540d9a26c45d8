// Apart from event.hpp, since <chrono> is slow to compile.
#pragma once

#include <chrono>
#include <cudasafe/runtime/event.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// An event that also notes the GPU's clock, which makes it slower to record.
class timed_event : public event {
 public:
  /// A timed event for streams of the current device.
  explicit timed_event(source_line where = {}) : timed_event(device::current(where), where) {}
  /// A timed event for streams of `home`.
  explicit timed_event(device home, source_line where = {})
      : event(detail::access::make_on_host<event>(detail::context_on(home.id(), where),
                                                  unsigned{cudaEventDefault}, where)) {}
};

/// Waits for both events, and returns the GPU's time between them.
[[nodiscard]] inline std::chrono::duration<double, std::milli> elapsed(const timed_event& start,
                                                                       const timed_event& stop,
                                                                       source_line where = {}) {
  start.synchronize(where);
  stop.synchronize(where);
  const auto handle = [](const event& point) { return detail::access::inside(point)->handle; };
  const detail::context_guard guard(detail::access::inside<const event>(start)->home, where);
  const detail::relaxed_capture_guard relaxed;
  float milliseconds = 0;
  detail::require(cudaEventElapsedTime(&milliseconds, handle(start), handle(stop)),
                  "timing two events, which must both have been recorded on one device,", where);
  return std::chrono::duration<double, std::milli>(milliseconds);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
