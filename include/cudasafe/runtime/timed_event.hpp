// Events that measure GPU time. They are not in event.hpp because <chrono> is slow to compile.
#pragma once

#include <chrono>
#include <cudasafe/runtime/event.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// An event that also records the GPU's clock, which makes it slower to record.
class timed_event : public event {
 public:
  /// Creates a timed event that streams of the current device can record.
  explicit timed_event(source_line where = {}) : timed_event(device::current(where), where) {}
  /// Creates a timed event that streams of `home` can record.
  explicit timed_event(device home, source_line where = {})
      : event(detail::access::make_on_host<event>(detail::context_on(home.id(), where),
                                                  unsigned{cudaEventDefault}, where)) {}
};

/// Waits for both events, and returns the GPU time between them.
/// @pre Both have been recorded, on the same device and not during a capture.
/// @throws cuda_error if one has not been recorded, or their devices differ.
/// @throws usage_error if one was recorded during a capture, or has been moved from.
///
/// ```cpp
/// first.record(start);
/// // ...
/// first.record(stop);
/// // ...
/// CHECK(cs::elapsed(start, stop) >= 19ms);
/// ```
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
