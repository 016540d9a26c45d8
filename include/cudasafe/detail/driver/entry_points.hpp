// Looks up driver functions at run time, so that a program can start on a machine with no driver.
#pragma once

#include <cudasafe/core/check.hpp>
#include <type_traits>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
concept function_type = std::is_function_v<T>;

CUDASAFE_COLD inline void* driver_address(const char* name, unsigned version, source_line where) {
  void* address = nullptr;
  require(
      cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableLegacyStream, nullptr),
      "finding a driver function", where, {{"name", name}});
  if (address == nullptr) {
    fail(cudaErrorCallRequiresNewerDriver, "finding a driver function", {{"name", name}}, where);
  }
  return address;
}

// Returns the function with the signature that it has in CUDA `version`. Callers write signatures
// with runtime and built-in types, to avoid including <cuda.h>. A CUresult can be read as a
// cudaError_t, because statuses with the same meaning have the same number.
template <function_type Function>
Function* driver_function(const char* name, source_line where, unsigned version = 12000) {
  return reinterpret_cast<Function*>(driver_address(name, version, where));
}

// Looks up `name` when converted to a function pointer, so that a table of functions states each
// signature only once.
struct driver_lookup {
  const char* name;

  template <function_type Function>
  operator Function*() const {
    return driver_function<Function>(name, nowhere());
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
