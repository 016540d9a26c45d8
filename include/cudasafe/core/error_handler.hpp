// Where errors go when they cannot be thrown.
#pragma once

#include <cstdio>
#include <cudasafe/core/check.hpp>
#include <exception>

namespace cudasafe::inline CUDASAFE_ABI {

/// Receives an error that no call could throw: one from a destructor, or a host callback's
/// exception that no stream can rethrow. It may run on any thread, including the driver's, so it
/// must not call CUDA.
using error_handler = void (*)(const error&) noexcept;

/// Installs `handler` for the whole process, and returns the previous one. With a null handler,
/// which is the default, errors are printed to `stderr`.
inline error_handler set_error_handler(error_handler handler) noexcept {
  return detail::process_state<detail::diagnostics>().handler.exchange(handler);
}

/// With `true`, the sanitizer passes each distinct report to the error handler, and the program
/// goes on. With `false` it throws `sanitizer_error`. The default is `false`, unless the
/// environment has `CUDASAFE_SANITIZE_CONTINUE=1`. Returns the previous setting.
inline bool continue_after_reports(bool enabled) noexcept {
  return detail::process_state<detail::diagnostics>().continues.exchange(enabled);
}

namespace detail {

CUDASAFE_COLD inline void report(const error& failure) noexcept {
  if (const error_handler handler = process_state<diagnostics>().handler.load()) {
    handler(failure);
  } else {
    std::fprintf(stderr, "%s\n", failure.what());
  }
}

CUDASAFE_COLD inline void report(cudaError_t status, const char* operation) noexcept {
  // These are not failures: at exit, or when the user destroys a context, CUDA has already released
  // everything.
  if (status == cudaErrorCudartUnloading || status == cudaErrorContextIsDestroyed) return;
  report(cuda_error(status, describe(status, operation, {}, nowhere()).text()));
}

CUDASAFE_COLD inline void report_callback_exception(const std::exception_ptr& thrown) noexcept {
  if (!thrown) return;
  message text("a host callback threw, and no stream could rethrow it: ", {}, nowhere());
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& failure) {
    text.add(failure.what());
  } catch (...) {
    text.add("something other than a std::exception");
  }
  report(error(text.text()));
}

// Passes a failure to the error handler, for code that cannot throw. A sticky error is not reported
// here, or every destructor would repeat it; the next call that can throw reports it.
inline void report_if_failed(cudaError_t status, const char* operation) noexcept {
  if (clear_last_error(status) != cudaSuccess && !loses_context(status)) report(status, operation);
}

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
