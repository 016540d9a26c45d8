// Driver functions, found at run time so that a program starts where there is no driver.
#pragma once

#include <cudasafe/core/check.hpp>
#include <type_traits>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
concept function_type = std::is_function_v<T>;

// Signatures are spelt with plain types, to keep <cuda.h> out. A driver status has the number of
// the runtime status that means the same.
template <function_type Function>
CUDASAFE_COLD Function* driver_function(const char* name, source_line where) {
  constexpr unsigned version = 12000;
  void* address = nullptr;
  require(
      cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableLegacyStream, nullptr),
      "finding a driver function", where, {{"name", name}});
  if (address == nullptr) {
    fail(cudaErrorCallRequiresNewerDriver, "finding a driver function", {{"name", name}}, where);
  }
  return reinterpret_cast<Function*>(address);
}

// Goes through the context, because cudaStreamGetDevice destroys a capture on the stream.
inline int device_of(cudaStream_t stream, source_line where) {
  static auto* const context_of =
      driver_function<cudaError_t(cudaStream_t, void**)>("cuStreamGetCtx", where);
  static auto* const push = driver_function<cudaError_t(void*)>("cuCtxPushCurrent", where);
  static auto* const pop = driver_function<cudaError_t(void**)>("cuCtxPopCurrent", where);
  static auto* const current = driver_function<cudaError_t(int*)>("cuCtxGetDevice", where);

  constexpr const char* operation = "finding a stream's device";
  void* context = nullptr;
  int device = 0;
  require(context_of(stream, &context), operation, where);
  require(push(context), operation, where);
  const cudaError_t status = current(&device);
  require(pop(&context), operation, where);
  require(status, operation, where);
  return device;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
