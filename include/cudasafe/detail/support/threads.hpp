// Minimal replacements for <mutex>, <atomic> and <thread>. Those headers would add a quarter to the
// time that a small program takes to compile, since nvcc parses each three times.
#pragma once

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <ctime>
#include <cudasafe/core/version.hpp>
#include <type_traits>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class mutex {
 public:
  mutex() = default;
  mutex(const mutex&) = delete;
  mutex& operator=(const mutex&) = delete;

  void lock() noexcept { pthread_mutex_lock(&native_); }
  void unlock() noexcept { pthread_mutex_unlock(&native_); }

 private:
  // An adaptive mutex spins briefly before it sleeps, which suits locks that are held only briefly.
  pthread_mutex_t native_ = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
};

class scoped_lock {
 public:
  explicit scoped_lock(mutex& guard) noexcept : guard_(guard) { guard_.lock(); }
  scoped_lock(const scoped_lock&) = delete;
  scoped_lock& operator=(const scoped_lock&) = delete;
  ~scoped_lock() { guard_.unlock(); }

 private:
  mutex& guard_;
};

// Loads have acquire ordering, stores have release ordering, and read-modify-writes have both.
template <class T>
  requires std::is_scalar_v<T>
class atomic {
 public:
  constexpr atomic() noexcept = default;
  constexpr explicit atomic(T value) noexcept : value_(value) {}

  [[nodiscard]] T load() const noexcept { return __atomic_load_n(&value_, __ATOMIC_ACQUIRE); }
  void store(T value) noexcept { __atomic_store_n(&value_, value, __ATOMIC_RELEASE); }
  T exchange(T value) noexcept { return __atomic_exchange_n(&value_, value, __ATOMIC_ACQ_REL); }
  T fetch_add(T amount) noexcept { return __atomic_fetch_add(&value_, amount, __ATOMIC_ACQ_REL); }
  T fetch_or(T bits) noexcept { return __atomic_fetch_or(&value_, bits, __ATOMIC_ACQ_REL); }
  bool compare_exchange(T& expected, T value) noexcept {
    return __atomic_compare_exchange_n(&value_, &expected, value, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_ACQUIRE);
  }

 private:
  T value_{};
};

// Times are in nanoseconds of wall-clock time, not CPU time.
inline constexpr std::int64_t milliseconds = 1'000'000;
inline constexpr std::int64_t seconds = 1000 * milliseconds;

inline std::int64_t monotonic_time() noexcept {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * seconds + now.tv_nsec;
}

inline void sleep_for(std::int64_t duration) noexcept {
  const timespec length{duration / seconds, duration % seconds};
  nanosleep(&length, nullptr);
}

// The sleep in a polling loop that waits for another thread.
inline void pause_briefly() noexcept { sleep_for(milliseconds / 50); }

// A timeout that starts at the first call of `passed`, so that a loop that never has to wait never
// reads the clock.
class deadline {
 public:
  explicit deadline(std::int64_t duration) noexcept : duration_(duration) {}

  bool passed() noexcept {
    const std::int64_t now = monotonic_time();
    if (start_ < 0) start_ = now;
    return now - start_ > duration_;
  }

 private:
  std::int64_t duration_;
  std::int64_t start_ = -1;
};

inline bool on_main_thread() noexcept { return syscall(SYS_gettid) == getpid(); }

// Starts a detached thread with all signals blocked, so that it receives none of the program's.
inline bool start_thread(void* (*body)(void*)) noexcept {
  sigset_t all;
  sigset_t callers;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, body, nullptr) == 0;
  pthread_sigmask(SIG_SETMASK, &callers, nullptr);
  if (started) pthread_detach(thread);
  return started;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
