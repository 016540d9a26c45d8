// Where errors go when they cannot be thrown.
#pragma once

#include <cstdio>
#include <cudasafe/core/check.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Receives an error that a destructor could not throw. It may run on any thread.
using error_handler = void (*)(const error&) noexcept;

/// Installs `handler` and returns the previous one. Null, the default, prints to `stderr`.
inline error_handler set_error_handler(error_handler handler) noexcept {
  return detail::process_state<detail::diagnostics>().handler.exchange(handler);
}

namespace detail {

CUDASAFE_COLD inline void report(cudaError_t status, const char* operation) noexcept {
  // At exit the runtime has already released everything.
  if (status == cudaErrorCudartUnloading) return;
  const cuda_error failure(status, describe(status, operation, {}, nowhere()).text());
  if (const error_handler handler = process_state<diagnostics>().handler.load()) {
    handler(failure);
  } else {
    std::fprintf(stderr, "%s\n", failure.what());
  }
}

// A lost context is left to the next call that can throw, or every destructor would repeat it.
inline void swallow(cudaError_t status, const char* operation) noexcept {
  if (forget(status) != cudaSuccess && !loses_context(status)) report(status, operation);
}

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
