// Driver functions, found at run time so that a program starts where there is no driver.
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

// The function as CUDA `version` declares it. Signatures are spelt with plain types, to keep
// <cuda.h> out. A driver status has the number of the runtime status that means the same.
template <function_type Function>
Function* driver_function(const char* name, source_line where, unsigned version = 12000) {
  return reinterpret_cast<Function*>(driver_address(name, version, where));
}

// Converts to a pointer to any function, for a table whose members already state their types.
struct driver_lookup {
  const char* name;

  template <function_type Function>
  operator Function*() const {
    return driver_function<Function>(name, nowhere());
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
