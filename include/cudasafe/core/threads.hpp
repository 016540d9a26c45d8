// The little that the library needs of <mutex> and <atomic>. Those two headers would add a quarter
// to the time that a small program takes to compile, since nvcc parses each three times.
#pragma once

#include <pthread.h>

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
  pthread_mutex_t native_ = PTHREAD_MUTEX_INITIALIZER;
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

// Loads acquire, and stores release.
template <class T>
  requires std::is_scalar_v<T>
class atomic {
 public:
  constexpr atomic() noexcept = default;
  constexpr explicit atomic(T value) noexcept : value_(value) {}

  [[nodiscard]] T load() const noexcept { return __atomic_load_n(&value_, __ATOMIC_ACQUIRE); }
  void store(T value) noexcept { __atomic_store_n(&value_, value, __ATOMIC_RELEASE); }
  T exchange(T value) noexcept { return __atomic_exchange_n(&value_, value, __ATOMIC_ACQ_REL); }
  bool compare_exchange(T& expected, T value) noexcept {
    return __atomic_compare_exchange_n(&value_, &expected, value, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_ACQUIRE);
  }

 private:
  T value_{};
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
