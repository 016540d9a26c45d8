// Turns status codes into exceptions.
#pragma once

#include <cudasafe/core/detail/diagnostics.hpp>
#include <cudasafe/core/error.hpp>
#include <type_traits>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// Whether `status` is a sticky error, such as a kernel fault, after which every call in the context
// fails until the process ends.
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

// Returns `status`, after clearing it from CUDA's last-error slot, so that the user's next
// cudaGetLastError does not report a failure of ours.
inline cudaError_t clear_last_error(cudaError_t status) noexcept {
  if (status != cudaSuccess && cudaPeekAtLastError() == status) (void)cudaGetLastError();
  return status;
}

// Builds the message for a failed call. After a sticky error, it starts with any failed device
// check, and lists the recent launches.
CUDASAFE_COLD inline message describe(cudaError_t status, const char* operation, facts values,
                                      source_line where) {
  message what;
  what.add(operation)
      .add(" failed with ")
      .add(cudaGetErrorName(status))
      .add(": ")
      .add(cudaGetErrorString(status));
  message text;
  if (loses_context(status)) process_state<diagnostics>().append_failed_checks(text);
  text.add(message(what.text(), values, where));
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

// Throws unless `status` is cudaSuccess. The message reads "<operation> failed with ...".
inline void require(cudaError_t status, const char* operation, source_line where,
                    facts values = {}) {
  if (status != cudaSuccess) [[unlikely]]
    fail(status, operation, values, where);
}

template <class T>
concept status_code = std::is_enum_v<T> || std::same_as<T, int>;

// Recognizes ncclInProgress without including NCCL. A non-blocking communicator returns it when its
// own thread will enqueue the work later.
template <status_code Status>
constexpr bool is_in_progress([[maybe_unused]] Status status) noexcept {
  if constexpr (requires { Status::ncclInProgress; }) {
    return status == Status::ncclInProgress;
  } else {
    return false;
  }
}

}  // namespace detail

/// Checks the status of a CUDA runtime call. A failure is also cleared from CUDA's last-error slot.
/// @throws out_of_memory if `status` is `cudaErrorMemoryAllocation`.
/// @throws cuda_error for any other status but `cudaSuccess`.
///
/// ```cpp
/// cs::check(cudaStreamGetFlags(urgent.native(), &flags));
/// ```
inline void check(cudaError_t status, source_line where = {}) {
  detail::require(status, "a CUDA call", where);
}

/// Checks the status of a call to another library, such as cuBLAS or NCCL.
/// @pre The library uses 0 for success.
/// @throws library_error unless `status` is 0 or `ncclInProgress`.
///
/// ```cpp
/// cs::check(cublasSetStream(handle, on));
/// ```
template <detail::status_code Status>
void check(Status status, source_line where = {}) {
  const int code = static_cast<int>(status);
  if (code == 0 || detail::is_in_progress(status)) return;
  detail::raise(library_error(
      code, detail::message("a library call failed", {{"status", code}}, where).text()));
}

}  // namespace cudasafe::inline CUDASAFE_ABI
