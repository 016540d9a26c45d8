// Holds an object of the user's, and destroys it without breaking a capture.
#pragma once

#include <concepts>
#include <cudasafe/detail/driver/context.hpp>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Wraps a callback's closure or a borrowed buffer's keep-alive. Its destructor may make any CUDA
// call, such as cudaFree, at a moment that the user did not choose, so it runs in relaxed capture
// mode.
template <std::move_constructible T>
class users_object {
 public:
  explicit users_object(T&& given) : value(std::move(given)) {}
  users_object(const users_object&) = delete;
  users_object& operator=(const users_object&) = delete;
  ~users_object() {
    const relaxed_capture_guard relaxed;
    value.~T();
  }

  union {
    T value;
  };
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
