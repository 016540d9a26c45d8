// What sanitized kernels need. cuda::ptx has the special registers too, but the lower layers may
// not include it.
#pragma once

#include <cstdint>
#include <cudasafe/core/version.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail::ptx {

// Differs between all the grids that run at one time in a context, those of graphs too.
__device__ inline std::uint64_t grid_id() {
  std::uint64_t id = 0;
  asm("mov.u64 %0, %%gridid;" : "=l"(id));
  return id;
}

__device__ inline std::uint32_t multiprocessor_id() {
  std::uint32_t id = 0;
  asm("mov.u32 %0, %%smid;" : "=r"(id));
  return id;
}

// False for local and constant memory, and for the shared memory of any block.
__device__ inline bool is_global(const void* pointer) {
  std::uint32_t global = 0;
  asm("{\n.reg .pred p;\nisspacep.global p, %1;\nselp.u32 %0, 1, 0, p;\n}"
      : "=r"(global)
      : "l"(pointer));
#if __CUDA_ARCH__ >= 900
  if (__isClusterShared(pointer) != 0) return false;
#endif
  return global != 0;
}

// Hides a value from the optimizer, with no instruction.
template <class T>
  requires(sizeof(T) == 4 || sizeof(T) == 8)
__device__ __forceinline__ T opaque(T value) {
  if constexpr (sizeof(T) == 4) {
    asm volatile("" : "+r"(value));
  } else {
    asm volatile("" : "+l"(value));
  }
  return value;
}

// A load that the compiler repeats each time, as a volatile one, but that L1 may serve.
__device__ inline unsigned long long load_cached(const unsigned long long* address) {
  unsigned long long word = 0;
  asm volatile("ld.global.ca.u64 %0, [%1];" : "=l"(word) : "l"(address));
  return word;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail::ptx
