// The caller's file and line, for error messages.
#pragma once

#include <cudasafe/core/config.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// Keeps a stray 0 or string argument from becoming a source_line.
struct line_tag {};

}  // namespace detail

/// A place in the caller's source. As a default argument, `{}` names the call's own line.
/// Unlike `std::source_location`, it also works in device code.
class source_line {
 public:
  /// Captures the caller's file and line. Pass no arguments.
  CUDASAFE_HOST_DEVICE constexpr source_line(detail::line_tag /*tag*/ = {},
                                             const char* file = __builtin_FILE(),
                                             int line = __builtin_LINE()) noexcept
      : file_(file), line_(line) {}

  /// The file's path, as the compiler was given it.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr const char* file() const noexcept { return file_; }
  /// The line number, from 1.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr int line() const noexcept { return line_; }

 private:
  const char* file_;
  int line_;
};

namespace detail {

// An empty location, for failures where the user's line is unknown, as in destructors and
// operators.
CUDASAFE_HOST_DEVICE constexpr source_line nowhere() noexcept { return {{}, nullptr, 0}; }

}  // namespace detail

}  // namespace cudasafe::inline CUDASAFE_ABI
