// Build settings, and the attributes that turn mistakes into compile errors. Of the macros here,
// only CUDASAFE_CHECKED is for users.
#pragma once

#if __cplusplus < 202002L
#error "cudasafe: C++20 is required; compile with -std=c++20"
#endif

#include <cudasafe/core/version.hpp>

/// 1 if kernels check their rules and trap, 0 if not. Defaults to 1 unless `NDEBUG` is defined.
#ifndef CUDASAFE_CHECKED
#ifdef NDEBUG
#define CUDASAFE_CHECKED 0
#else
#define CUDASAFE_CHECKED 1
#endif
#endif

#ifdef __CUDACC__
#define CUDASAFE_HOST_DEVICE __host__ __device__
#else
#define CUDASAFE_HOST_DEVICE
#endif

// Any use of the declaration is an error that prints `message` at the user's line.
#define CUDASAFE_REFUSE(message) __attribute__((unavailable("cudasafe: " message)))

// A deleted function cannot print our text, and a refused one fools the type traits. The traits
// ask about const sources, and most mistakes have a mutable one, so each gets its own.
#define CUDASAFE_NO_COPIES(type)                                                       \
  CUDASAFE_REFUSE("an owner cannot be copied; move it, or pass a reference or a view") \
  CUDASAFE_HOST_DEVICE type(type&);                                                    \
  CUDASAFE_REFUSE("an owner cannot be copied; move it, or pass a reference or a view") \
  CUDASAFE_HOST_DEVICE type& operator=(type&);                                         \
  type(const type&) = delete;                                                          \
  type& operator=(const type&) = delete

#define CUDASAFE_MOVE_ONLY(type)              \
  type(type&&) noexcept = default;            \
  type& operator=(type&&) noexcept = default; \
  ~type() = default;                          \
  CUDASAFE_NO_COPIES(type)

// For functions that touch device memory. `__device__` alone is not enough, because nvcc lets a
// host function template call such a function. This fails at code generation instead, wherever
// host code really makes the call; the call must therefore survive the optimiser.
#define CUDASAFE_HOST_ACCESS_ERROR                                                       \
  "cudasafe: host code cannot access device memory; do it in a kernel, or use to_host, " \
  "to_device or copy"
#if defined(__CUDA_ARCH__)
#define CUDASAFE_DEVICE_ACCESS __host__ __device__ __forceinline__
#elif defined(__clang__)
#define CUDASAFE_DEVICE_ACCESS \
  __attribute__((error(CUDASAFE_HOST_ACCESS_ERROR), __noinline__, optnone)) CUDASAFE_HOST_DEVICE
#else
#define CUDASAFE_DEVICE_ACCESS \
  __attribute__((error(CUDASAFE_HOST_ACCESS_ERROR), noipa)) CUDASAFE_HOST_DEVICE
#endif

// One copy for the whole process, also among shared libraries built with hidden visibility.
#define CUDASAFE_PROCESS_WIDE __attribute__((visibility("default")))

// For functions that instantiate a kernel from the user's types. Each file gets its own, for its
// own targets and with its own checks, where the linker would keep one for all.
#define CUDASAFE_PER_FILE static

// Keeps failures and rare cases out of the usual path, and has them compiled for size.
#define CUDASAFE_COLD __attribute__((cold, __noinline__))

// Bookkeeping that is called from many places. Inlining it doubles the host compiler's time.
#define CUDASAFE_OUTLINED __attribute__((__noinline__))

// CUDA 13 gave the plain names to functions that CUDA 12 has under a version suffix.
#define CUDASAFE_CUDA13_NAME(name, suffix) CUDASAFE_CUDA13_PICK(name, name##suffix)
#include <cuda_runtime_api.h>
#if CUDART_VERSION >= 13000
#define CUDASAFE_CUDA13_PICK(plain, suffixed) plain
#else
#define CUDASAFE_CUDA13_PICK(plain, suffixed) suffixed
#endif
