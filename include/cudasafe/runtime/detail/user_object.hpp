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
class user_object {
 public:
  explicit user_object(T&& given) : value(std::move(given)) {}
  user_object(const user_object&) = delete;
  user_object& operator=(const user_object&) = delete;
  ~user_object() {
    const relaxed_capture_guard relaxed;
    value.~T();
  }

  union {
    T value;
  };
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
