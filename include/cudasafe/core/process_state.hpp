// The library's only global variable.
#pragma once

#include <cstdint>
#include <cudasafe/core/config.hpp>
#include <cudasafe/core/threads.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The parts of the library that keep state for the whole process.
enum class process_part : std::uint8_t { diagnostics, ledger, inbox, host_cache, count };

struct thread_state {
  // Errors raised so far. A capture compares it before and after, to see swallowed ones.
  std::uint64_t errors = 0;
  // True on a driver thread that runs our callback, where CUDA must not be called.
  bool in_callback = false;
  // Driver functions need a current context, which a thread lacks until it selects a device.
  bool has_context = false;
};

struct process_root {
  atomic<void*> parts[static_cast<int>(process_part::count)];
  thread_state& (*this_thread)() noexcept;
};

inline thread_state& own_thread_state() noexcept {
  thread_local thread_state state;
  return state;
}

// A single symbol with a plain name, so that an executable can export it to the plug-ins that it
// loads. The number changes with the layout of anything that it leads to.
extern "C" {
CUDASAFE_PROCESS_WIDE inline constinit process_root CUDASAFE_VERSIONED(cudasafe_process_v){
    {}, own_thread_state};
}

inline thread_state& this_thread() noexcept {
  return CUDASAFE_VERSIONED(cudasafe_process_v).this_thread();
}

template <class T>
concept process_wide = requires { static_cast<process_part>(T::part); };

// Made on first use and never destroyed, so that owners with static storage can die in any order.
template <process_wide T>
T& process_state() {
  atomic<void*>& slot = CUDASAFE_VERSIONED(cudasafe_process_v).parts[static_cast<int>(T::part)];
  void* state = slot.load();
  if (state == nullptr) [[unlikely]] {
    T* fresh = new T;
    if (slot.compare_exchange(state, fresh)) return *fresh;
    delete fresh;
  }
  return *static_cast<T*>(state);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
