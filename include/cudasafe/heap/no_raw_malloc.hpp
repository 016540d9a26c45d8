// Refuses `malloc` and `new` in device code, so that kernels allocate only from a heap that the
// host has sized. It is opt-in: no other header includes it. Host code and placement new are
// unaffected.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <cudasafe/core/config.hpp>
#include <new>

#define CUDASAFE_RAW_ALLOCATION_RULE                                                               \
  "cudasafe: malloc and new in device code return null once CUDA's heap is full; pass the kernel " \
  "a malloc_heap, and use heap.allocate<T>(count)"

#if defined(__CUDA_ARCH__) && defined(__NVCC__)

// Each allocator is renamed to a function that does not exist, so ptxas or nvlink fails if a kernel
// reaches it. Each signature needs its own name. `malloc_ref` calls __builtin_malloc, which keeps
// the real one.
//
// That error has no line, so the allocators are also deprecated, which nvcc reports only in device
// code outside system headers. It stays a warning: nvcc can only make errors of all deprecations,
// `double4` among them, and `unavailable` refuses calls in libcu++ that no kernel reaches.
#define CUDASAFE_RAW_ALLOCATOR __attribute__((deprecated(CUDASAFE_RAW_ALLOCATION_RULE)))
#define CUDASAFE_UNRESOLVED(suffix) \
  __asm__("cudasafe_refuses_malloc_and_new_in_device_code_use_a_malloc_heap" suffix)

extern "C" CUDASAFE_RAW_ALLOCATOR __host__ __device__ void* malloc(std::size_t) noexcept
    CUDASAFE_UNRESOLVED("");
CUDASAFE_RAW_ALLOCATOR __host__ __device__ void* operator new(std::size_t) CUDASAFE_UNRESOLVED("");
CUDASAFE_RAW_ALLOCATOR __host__ __device__ void* operator new[](std::size_t)
    CUDASAFE_UNRESOLVED("");
CUDASAFE_RAW_ALLOCATOR __host__ __device__ void* operator new(std::size_t, std::align_val_t)
    CUDASAFE_UNRESOLVED("_aligned");
CUDASAFE_RAW_ALLOCATOR __host__ __device__ void* operator new[](std::size_t, std::align_val_t)
    CUDASAFE_UNRESOLVED("_aligned");

// nvcc ignores a new name for the next two. No header calls the first, so it can be unavailable.
extern "C" __attribute__((unavailable(CUDASAFE_RAW_ALLOCATION_RULE))) __device__ void*
__nv_aligned_device_malloc(std::size_t, std::size_t);

// The function behind cuda::std::aligned_alloc.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1444
extern "C" inline
    __device__ void* __cuda_syscall_aligned_malloc(std::size_t bytes, std::size_t /*alignment*/) {
  return malloc(bytes);
}
#pragma nv_diagnostic pop

#undef CUDASAFE_UNRESOLVED
#undef CUDASAFE_RAW_ALLOCATOR

#elif defined(__CUDA_ARCH__) && defined(__clang__)

// clang's device `new` calls malloc, so one definition serves both. As in glibc's fortified
// headers, gnu_inline leaves the real function to __builtin_malloc.
extern "C" {
__attribute__((error(CUDASAFE_RAW_ALLOCATION_RULE))) __device__ void* cudasafe_raw_allocation();
__attribute__((always_inline, gnu_inline)) extern inline __device__ void* malloc(std::size_t) {
  return cudasafe_raw_allocation();
}
}

#endif

#undef CUDASAFE_RAW_ALLOCATION_RULE
