// Run-time checks that work in both host and device code.
#pragma once

#include <cudasafe/core/detail/trap.hpp>
#include <cudasafe/core/error.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Checks a rule. If it is broken, host code throws usage_error in every build, and a kernel records
// it and traps in checked builds.
CUDASAFE_HOST_DEVICE constexpr void expect([[maybe_unused]] bool satisfied,
                                           [[maybe_unused]] const char* rule,
                                           [[maybe_unused]] fact first,
                                           [[maybe_unused]] fact second,
                                           [[maybe_unused]] check_site site = nowhere()) {
#ifndef __CUDA_ARCH__
  if (!satisfied) fail(rule, {first, second}, site.where);
#elif CUDASAFE_CHECKED
  if (!satisfied) [[unlikely]]
    trap(rule, first, second, site);
#endif
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
