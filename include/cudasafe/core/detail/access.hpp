#pragma once

#include <cudasafe/core/config.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The one friend of the public classes, so that their insides stay out of the public interface.
struct access {
  template <class T, class... Arguments>
  CUDASAFE_HOST_DEVICE static constexpr T make(const Arguments&... arguments) {
    return T(arguments...);
  }

  // For device constructors that take non-const references, or that move.
  template <class T, class... Arguments>
  CUDASAFE_HOST_DEVICE static constexpr T make_from(Arguments&&... arguments) {
    return T(static_cast<Arguments&&>(arguments)...);
  }

  // For constructors that only the host has, or that move.
  template <class T, class... Arguments>
  static T make_on_host(Arguments&&... arguments) {
    return T(static_cast<Arguments&&>(arguments)...);
  }

  template <class T>
  CUDASAFE_HOST_DEVICE static constexpr auto& inside(T& object) noexcept {
    return object.inside_;
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
