// The global state that all of a process's shared libraries have in common.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <cudasafe/core/config.hpp>
#include <cudasafe/detail/support/threads.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class block_source;
class release_loop;
struct context_record;

// The parts of the library that keep state for the whole process.
enum class process_part : std::uint8_t {
  diagnostics,
  contexts,
  devices,
  registry,
  host_cache,
  virtual_memory,
  stream_ordering,
  sanitizer,
  watch_tables,
  count
};

struct thread_state {
  // Counts the exceptions that the library has thrown on this thread. A capture compares it before
  // and after its body, to detect errors that the body caught.
  std::uint64_t errors = 0;
  // True while a driver thread runs a host callback, where CUDA must not be called.
  bool in_callback = false;
  // True on the library's background threads.
  bool in_background = false;
  // The loop that is destroying resources further up this thread's stack, if any.
  release_loop* releasing = nullptr;
  // Caches the context that this thread last looked up.
  context_record* recent_context = nullptr;
  // Set while this thread captures the body of an if or while node: the resource that keeps the
  // graph's resources alive, and the id of the body's capture.
  const void* body_contents = nullptr;
  unsigned long long body_capture = 0;
  // While this thread enqueues work on an auto_order stream, the number of the outermost such work.
  std::uint64_t outermost_work = 0;
  // If set, this thread's device memory comes from here, as it does inside a PyTorch operator.
  block_source* memory_source = nullptr;
};

// `this_thread` is a function pointer, so that all shared libraries use the same thread_local.
struct process_root {
  atomic<void*> parts[static_cast<int>(process_part::count)];
  thread_state& (*this_thread)() noexcept;
};

inline thread_state& own_thread_state() noexcept {
  thread_local thread_state state;
  return state;
}

// A single symbol with a plain name, so that an executable can export it to the plug-ins that it
// loads. Each version of the library has its own.
#define CUDASAFE_PROCESS_ROOT CUDASAFE_VERSIONED(cudasafe_process_v)
extern "C" {
CUDASAFE_PROCESS_WIDE inline constinit process_root CUDASAFE_PROCESS_ROOT{{}, own_thread_state};
}

inline thread_state& this_thread() noexcept { return CUDASAFE_PROCESS_ROOT.this_thread(); }

template <class T>
concept process_wide = requires { static_cast<process_part>(T::part); };

template <process_wide T>
CUDASAFE_COLD T& make_process_state(atomic<void*>& slot) {
  T* fresh = new T;
  void* winner = nullptr;
  if (slot.compare_exchange(winner, fresh)) return *fresh;
  delete fresh;
  return *static_cast<T*>(winner);
}

// The process's one `T`. It is created on first use and never destroyed, so that owners with static
// storage duration can be destroyed in any order.
template <process_wide T>
T& process_state() {
  atomic<void*>& slot = CUDASAFE_PROCESS_ROOT.parts[static_cast<int>(T::part)];
  void* state = slot.load();
  return state != nullptr ? *static_cast<T*>(state) : make_process_state<T>(slot);
}

// Stops `dlclose` from unloading a shared library that uses cudasafe. The process's state outlives
// any plug-in, and points into it: at destructors, callbacks, kernel names and the code of the
// background threads.
CUDASAFE_COLD inline bool keep_loaded(const void* address_in_library) noexcept {
  Dl_info library{};
  if (dladdr(address_in_library, &library) == 0) return false;
  if (dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) != nullptr) return true;
  dlerror();  // an executable cannot be opened, and need not be
  return false;
}

// The symbol is hidden so that each shared library has its own, and runs this initializer.
__attribute__((visibility("hidden"))) inline const bool kept_loaded = keep_loaded(&kept_loaded);

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
