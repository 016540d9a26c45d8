// Holds a stream back for a moment, before work that the host could wait for unseen.
//
// Such work is checked against other streams only while it has not finished. The delay keeps short
// work unfinished until the program's next calls, and any real wait simply includes it. A function
// that returns before the delay is over cannot have waited for its stream.
#pragma once

#include <cudasafe/detail/ptx/sync.hpp>
#include <cudasafe/detail/sanitizer/sanitizer.hpp>
#include <cudasafe/memory/detail/library_kernel.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct delay_length {
  std::uint64_t nanoseconds;
};

template <int = 0>
static __global__ void delay_kernel(delay_length delay) {
  for (const std::uint64_t start = ptx::nanoseconds();
       ptx::nanoseconds() - start < delay.nanoseconds;)
    ptx::sleep_nanoseconds(10'000);
}

// A failure is left for the work that follows to meet.
static void delay_stream(const submission& work, std::chrono::nanoseconds length) {
  delay_length delay{static_cast<std::uint64_t>(length.count())};
  void* arguments[] = {&delay};
  clear_last_error(
      cudaLaunchKernel(library_kernel<delay_kernel<>>(), 1, 1, arguments, 0, work.stream()));
}

[[maybe_unused]] static const bool provides_stream_delay =
    (process_sanitizer::install().delay.store(delay_stream), true);

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
