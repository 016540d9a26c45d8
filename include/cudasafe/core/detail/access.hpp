// Gives the library's own code access to the private parts of its public classes.
#pragma once

#include <cudasafe/core/config.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The one friend of the public classes, so that their internals stay out of the public interface.
struct access {
  // Calls a private constructor, in host or device code.
  template <class T, class... Arguments>
  CUDASAFE_HOST_DEVICE static constexpr T make(const Arguments&... arguments) {
    return T(arguments...);
  }

  // The same, for constructors that take non-const references, or that move from an argument.
  template <class T, class... Arguments>
  CUDASAFE_HOST_DEVICE static constexpr T make_from(Arguments&&... arguments) {
    return T(static_cast<Arguments&&>(arguments)...);
  }

  // The same, for constructors that exist only on the host.
  template <class T, class... Arguments>
  static T make_on_host(Arguments&&... arguments) {
    return T(static_cast<Arguments&&>(arguments)...);
  }

  // The private member `inside_`, in which a public class keeps its state.
  template <class T>
  CUDASAFE_HOST_DEVICE static constexpr auto& inside(T& object) noexcept {
    return object.inside_;
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
