// Makes nvcc report a failed consteval call, such as a 32-bit subscript, at the user's line.
//
// When such a call fails in an argument, nvcc holds the error back until it next sees a class
// direct-initialized by a trivial copy. If it sees none, it prints LLVM IR, at times with no line.
// Function templates are instantiated at the end of a file, in the order of their first use, so
// this one makes such a copy there. It must come first, because some others make nvcc drop the
// error.
#pragma once

#include <cudasafe/core/version.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct trivially_copied {
  long value = 0;
};

template <int>
void release_held_errors(trivially_copied original) {
  [[maybe_unused]] const trivially_copied copy(original);
}

inline void request_release_of_held_errors() { release_held_errors<0>({}); }

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
