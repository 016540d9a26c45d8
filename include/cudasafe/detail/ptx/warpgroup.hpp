// The instructions that accompany wgmma: fences, waits, setmaxnreg, stmatrix and conversions. Those
// that exist only on sm_90a expand to nothing on other targets, where the wgmma module reports a
// compile error.
#pragma once

#include <cstdint>
#include <cudasafe/core/version.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail::ptx {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define CUDASAFE_SM90A_ASM(...) asm volatile(__VA_ARGS__)
#else
#define CUDASAFE_SM90A_ASM(...)
#endif

__device__ inline void mma_fence() {
  CUDASAFE_SM90A_ASM("wgmma.fence.sync.aligned;" :: : "memory");
}
__device__ inline void mma_commit() {
  CUDASAFE_SM90A_ASM("wgmma.commit_group.sync.aligned;" :: : "memory");
}

template <int Pending>
__device__ void mma_wait() {
  CUDASAFE_SM90A_ASM("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

template <int Count>
__device__ void decrease_max_registers() {
  CUDASAFE_SM90A_ASM("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
__device__ void increase_max_registers() {
  CUDASAFE_SM90A_ASM("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}
#undef CUDASAFE_SM90A_ASM

// Emits no instruction, but keeps the compiler from moving accesses to the register across other
// volatile asm statements.
__device__ __forceinline__ void fence_register(float& value) { asm volatile("" : "+f"(value)); }
__device__ __forceinline__ void fence_register(std::uint32_t& value) {
  asm volatile("" : "+r"(value));
}

// nvcc sometimes leaves a long range-for rolled despite the pragma, which puts its array in local
// memory. So loops over registers count an index.
template <int Count>
__device__ __forceinline__ void fence_registers(float (&values)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) fence_register(values[i]);
}

// Returns zero in a way that neither the compiler nor ptxas can constant-fold.
__device__ inline std::uint32_t opaque_zero() {
  std::uint32_t shared_bytes = 0;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared_bytes));
  return shared_bytes >> 31;
}

// Ties four registers into one vector, through a store that never runs. Otherwise ptxas 12.9
// and 13.0 gather a wgmma's A operand into registers that all operands of that size share. They can
// do so once before a loop, in which another operand then overwrites it. The condition is not that
// of `opaque_zero`, which ptxas knows once it has seen a trap on it.
__device__ __forceinline__ void bind_as_vector(const std::uint32_t (&words)[4]) {
  asm volatile(
      "{\n.reg .pred p;\n.reg .u32 bytes;\nmov.u32 bytes, %%dynamic_smem_size;\n"
      "setp.eq.u32 p, bytes, 0x100000;\n@p st.shared.v4.u32 [bytes], {%0, %1, %2, %3};\n}" ::"r"(
          words[0]),
      "r"(words[1]), "r"(words[2]), "r"(words[3]));
}

// Ends the basic block. Within one, ptxas 12.9 to 13.2 does not see that wgmma changes its
// accumulator registers, and merges equal expressions of them from before and after it.
//
// Only a loop on a changing value will do, and this one never repeats. ptxas drops a test that
// an earlier one implies, and moves arithmetic past a branch that does not come back. If that
// branch traps, it also ignores most of the registers that setmaxnreg adds.
__device__ inline void end_basic_block() {
  asm volatile(
      "{\n.reg .pred p;\n.reg .u64 now;\n"
      "AGAIN:\nmov.u64 now, %%clock64;\nsetp.eq.u64 p, now, %0;\n@p bra.uni AGAIN;\n}" ::"n"(0));
}

__device__ __forceinline__ float exp2_approx(float power) {
  float result = 0;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(power));
  return result;
}

// Stores 8x8 matrices of 16-bit elements. Each group of 8 lanes gives the row addresses of one.
__device__ inline void store_matrices(std::uint32_t row, std::uint32_t a, std::uint32_t b) {
  asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};" ::"r"(row), "r"(a), "r"(b)
               : "memory");
}

__device__ inline void store_matrices(std::uint32_t row, std::uint32_t a, std::uint32_t b,
                                      std::uint32_t c, std::uint32_t d) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
               "r"(a), "r"(b), "r"(c), "r"(d)
               : "memory");
}

// Each of these rounds two floats and packs them, with `low` in the lower half. Inline PTX avoids
// including cuda_fp16.h, cuda_bf16.h and cuda_fp8.h.
#define CUDASAFE_PACK(name, Word, constraint, instruction)                      \
  __device__ inline std::uint32_t name(float low, float high) {                 \
    Word packed = 0;                                                            \
    asm(instruction " %0, %1, %2;" : constraint(packed) : "f"(high), "f"(low)); \
    return packed;                                                              \
  }
CUDASAFE_PACK(pack_f16, std::uint32_t, "=r", "cvt.rn.f16x2.f32")
CUDASAFE_PACK(pack_bf16, std::uint32_t, "=r", "cvt.rn.bf16x2.f32")
CUDASAFE_PACK(pack_e4m3, std::uint16_t, "=h", "cvt.rn.satfinite.e4m3x2.f32")
CUDASAFE_PACK(pack_e5m2, std::uint16_t, "=h", "cvt.rn.satfinite.e5m2x2.f32")
#undef CUDASAFE_PACK

}  // namespace cudasafe::inline CUDASAFE_ABI::detail::ptx
