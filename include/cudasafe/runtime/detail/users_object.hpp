#pragma once

#include <concepts>
#include <cudasafe/detail/driver/context.hpp>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A closure or keep-alive. Its destructor may free anything with any CUDA call, at a moment that
// the user did not choose, so it must not break a capture.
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
