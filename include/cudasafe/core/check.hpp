// Turns status codes into exceptions.
#pragma once

#include <cudasafe/core/detail/diagnostics.hpp>
#include <cudasafe/core/error.hpp>
#include <type_traits>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// Faults in a kernel, after which every call fails until the process ends.
constexpr bool loses_context(cudaError_t status) noexcept {
  switch (status) {
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchTimeout:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorECCUncorrectable:
    case cudaErrorContained:
    case cudaErrorTensorMemoryLeak:
    case cudaErrorMpsClientTerminated:
    case cudaErrorExternalDevice:
      return true;
    default:
      return false;
  }
}

// Takes a failure out of the last-error slot, so that nobody else is blamed for it.
inline cudaError_t clear_last_error(cudaError_t status) noexcept {
  if (status != cudaSuccess && cudaPeekAtLastError() == status) (void)cudaGetLastError();
  return status;
}

CUDASAFE_COLD inline message describe(cudaError_t status, const char* operation, facts values,
                                      source_line where) {
  message what;
  what.add(operation)
      .add(" failed with ")
      .add(cudaGetErrorName(status))
      .add(": ")
      .add(cudaGetErrorString(status));
  message text(what.text(), values, where);
  if (loses_context(status)) {
    text.add(". Earlier work faulted on the GPU, and the context is lost until the process ends.");
    process_state<diagnostics>().append_recent_launches(text);
  }
  return text;
}

[[noreturn]] CUDASAFE_COLD inline void fail(cudaError_t status, const char* operation, facts values,
                                            source_line where) {
  const message said = describe(clear_last_error(status), operation, values, where);
  if (status == cudaErrorMemoryAllocation) raise(out_of_memory(said.text()));
  raise(cuda_error(status, said.text()));
}

inline void require(cudaError_t status, const char* operation, source_line where,
                    facts values = {}) {
  if (status != cudaSuccess) [[unlikely]]
    fail(status, operation, values, where);
}

template <class T>
concept status_code = std::is_enum_v<T> || std::same_as<T, int>;

// NCCL's answer from a non-blocking communicator, whose own thread will enqueue the work.
template <status_code Status>
constexpr bool is_in_progress([[maybe_unused]] Status status) noexcept {
  if constexpr (requires { Status::ncclInProgress; }) {
    return status == Status::ncclInProgress;
  } else {
    return false;
  }
}

}  // namespace detail

/// Throws `cuda_error`, or `out_of_memory`, unless `status` is `cudaSuccess`.
inline void check(cudaError_t status, source_line where = {}) {
  detail::require(status, "a CUDA call", where);
}

/// Throws `library_error` unless another library's `status` is 0, or `ncclInProgress`.
template <detail::status_code Status>
void check(Status status, source_line where = {}) {
  const int code = static_cast<int>(status);
  if (code == 0 || detail::is_in_progress(status)) return;
  detail::raise(library_error(
      code, detail::message("a library call failed", {{"status", code}}, where).text()));
}

}  // namespace cudasafe::inline CUDASAFE_ABI
