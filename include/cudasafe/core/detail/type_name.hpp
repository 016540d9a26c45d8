// The names of types and functions as C++ writes them, for checks across a boundary that has no
// types.
#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <cudasafe/core/version.hpp>
#include <string>
#include <typeinfo>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Returns an empty string unless `mangled` is a valid mangled name.
inline std::string demangled(const char* mangled) {
  char* const plain = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
  std::string text(plain != nullptr ? plain : "");
  std::free(plain);
  return text;
}

template <class T>
std::string type_name() {
  return demangled(typeid(T).name());
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
