// Kernels and helpers for the GPU suites.
#pragma once

#include <algorithm>
#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>

#include "support/check.hpp"

inline constexpr cs::config one_thread{cs::blocks{1}, cs::threads{1}};

template <class T = int>
__global__ void add(cs::device_span<T> values, T amount) {
  for (const cs::index64 i : cs::grid_stride(values.size())) values[i] += amount;
}

template <class T = int>
__global__ void copy_over(cs::device_span<const T> from, cs::device_span<T> to) {
  for (const cs::index64 i : cs::grid_stride(to.size())) to[i] = from[i];
}

template <class Range, class T>
bool all_equal(const Range& values, T expected) {
  return !values.empty() &&
         std::all_of(values.begin(), values.end(), [&](T value) { return value == expected; });
}

inline cs::index64 bytes_in_use() { return cs::device_pool_usage(cs::device::current()).used; }

// Returns whether cudaMalloc can allocate `bytes` right now.
inline bool cuda_malloc_gets(std::size_t bytes) {
  void* block = nullptr;
  const cudaError_t status = cudaMalloc(&block, bytes);
  (void)cudaGetLastError();
  cs::check(cudaFree(block));
  return status == cudaSuccess;
}

// Spins until flags[0] is set. After a few seconds it times out instead, and sets flags[1].
template <int = 0>
__global__ void spin(volatile int* flags) {
  for (const long long start = clock64(); flags[0] == 0;) {
    if (clock64() - start < 8'000'000'000) continue;
    flags[1] = 1;
    return;
  }
}

// Blocks a stream until the test releases it, which makes a race deterministic.
class stall {
 public:
  explicit stall(cs::stream_ref stream) : flags_(next_flags()) {
    cs::launch(stream, one_thread, spin<>, cs::unsafe::trust(flags_));
  }
  stall(const stall&) = delete;
  stall& operator=(const stall&) = delete;
  ~stall() { flags_[0] = 1; }

  // Returns false once the blocking kernel has timed out.
  [[nodiscard]] bool is_blocking() const { return flags_[1] == 0; }

  // Unblocks the stream. Fails the test if the kernel has timed out: something then waited for the
  // stream, so the race was not exercised.
  void release() {
    CHECK(is_blocking());
    flags_[0] = 1;
  }

 private:
  static volatile int* next_flags() {
    static int* next = [] {
      void* block = nullptr;
      cs::check(cudaMallocHost(&block, 1 << 16));
      return static_cast<int*>(std::memset(block, 0, 1 << 16));
    }();
    return std::exchange(next, next + 2);
  }

  volatile int* flags_;
};
