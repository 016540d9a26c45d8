// Limits how long a checked kernel waits for something that may never happen.
#pragma once

#include <cstdint>
#include <cudasafe/core/detail/expect.hpp>
#include <cudasafe/core/wait_limit.hpp>
#include <cudasafe/detail/ptx/sync.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

static constexpr bool waits_time_out = CUDASAFE_CHECKED && CUDASAFE_WAIT_SECONDS > 0;

// Spins until `ready()` is true. Checked builds trap with `rule` after CUDASAFE_WAIT_SECONDS.
template <class Ready>
__device__ __forceinline__ void spin_until(Ready ready, [[maybe_unused]] const char* rule,
                                           [[maybe_unused]] fact subject,
                                           [[maybe_unused]] check_site site = nowhere()) {
  if constexpr (waits_time_out) {
    constexpr std::int64_t limit_ns = CUDASAFE_WAIT_SECONDS * 1'000'000'000LL;
    // Reading the timer is slow, and would delay the end of every short wait.
    constexpr std::uint32_t polls_for_each_reading = 64;
    std::uint64_t start = 0;
    for (std::uint32_t polls = 1; !ready(); ++polls) {
      if (polls % polls_for_each_reading != 0) continue;
      const std::uint64_t now = ptx::nanoseconds();
      if (start == 0) start = now;
      expect(static_cast<std::int64_t>(now - start) < limit_ns, rule, subject,
             {"seconds", CUDASAFE_WAIT_SECONDS}, site);
    }
  } else {
    while (!ready()) {
    }
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
