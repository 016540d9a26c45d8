// Build settings, and the attributes that turn mistakes into compile errors. Of the macros here,
// only CUDASAFE_CHECKED and CUDASAFE_SANITIZE are for users.
#pragma once

#if __cplusplus < 202002L
// A missing header stops the compiler at once. After an #error, it would go on to reject all the
// rest.
#include <cudasafe: C++20 is required; compile with -std=c++20>
#endif

#include <cudasafe/core/detail/held_errors.hpp>
#include <cudasafe/core/version.hpp>

/// 1 to report races and reads of unwritten memory, at a large cost in speed. Defaults to 0.
#ifndef CUDASAFE_SANITIZE
#define CUDASAFE_SANITIZE 0
#endif

/// 1 if kernels check their rules and trap, 0 if not. Defaults to 1, unless `NDEBUG` is defined
/// and `CUDASAFE_SANITIZE` is 0.
#ifndef CUDASAFE_CHECKED
#if defined(NDEBUG) && !CUDASAFE_SANITIZE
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

// Forbids copying. A deleted function cannot print our message, and a CUDASAFE_REFUSE one still
// looks callable to the type traits. The traits ask about const sources, while most mistakes copy a
// mutable one, so the const overloads are deleted and the mutable ones are refused.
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

// CUDASAFE_DEVICE_ACCESS marks functions that access device memory. `__device__` alone is not
// enough, because nvcc lets a host function template call such a function. The `error` attribute
// fails at code generation instead, wherever host code really makes the call. The other attributes
// stop the optimizer from removing that call first.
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

// Gives a symbol one definition in the whole process, even among shared libraries that are built
// with hidden visibility.
#define CUDASAFE_PROCESS_WIDE __attribute__((visibility("default")))

// Marks functions that instantiate a kernel from the user's types. Each file gets its own copy,
// compiled for that file's GPUs and with its checks. Otherwise the linker would keep one copy for
// all files.
#define CUDASAFE_PER_FILE static

// Keeps error handling and rare cases out of the hot path, and has them optimized for size.
#define CUDASAFE_COLD __attribute__((cold, __noinline__))

// Marks host functions that are called from many places. Inlining them doubles the host compiler's
// time.
#define CUDASAFE_OUTLINED __attribute__((__noinline__))

// CUDA 13 gave the plain names to functions that CUDA 12 has under a version suffix.
#define CUDASAFE_CUDA13_NAME(name, suffix) CUDASAFE_CUDA13_PICK(name, name##suffix)
#include <cuda_runtime_api.h>
#if CUDART_VERSION >= 13000
#define CUDASAFE_CUDA13_PICK(plain, suffixed) plain
#else
#define CUDASAFE_CUDA13_PICK(plain, suffixed) suffixed
#endif
