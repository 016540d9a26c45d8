// The test plug-in's interface, and a class that loads it.
#pragma once

#include <dlfcn.h>

#include <cudasafe/memory.hpp>
#include <stdexcept>

extern "C" {
// Copies through a temporary, and leaves a callback and a pinned buffer of its own in flight.
__attribute__((visibility("default"))) void plugin_copy(cudasafe::stream_ref stream,
                                                        cudasafe::device_span<const unsigned> from,
                                                        cudasafe::device_span<unsigned> to);

// Does the same with raw types, for a program that uses another version of cudasafe. Returns the
// plug-in's version.
__attribute__((visibility("default"))) int plugin_copy_raw(cudaStream_t stream,
                                                           const unsigned* from, unsigned* to,
                                                           long count);
}

class loaded_plugin {
 public:
  explicit loaded_plugin(const char* path) : handle_(dlopen(path, RTLD_NOW)) {
    if (handle_ == nullptr) throw std::runtime_error(dlerror());
  }
  loaded_plugin(const loaded_plugin&) = delete;
  loaded_plugin& operator=(const loaded_plugin&) = delete;
  ~loaded_plugin() { dlclose(handle_); }

  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(handle_, name));
  }

 private:
  void* handle_;
};
