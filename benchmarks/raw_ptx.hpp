// The instructions of the raw baselines, as a kernel author would wrap them.
#pragma once

namespace bench::raw {

__device__ inline unsigned address(const void* shared) {
  return static_cast<unsigned>(__cvta_generic_to_shared(shared));
}

// `stages` full barriers, then as many empty ones.
__device__ inline void init_barriers(unsigned first, unsigned stages, unsigned consumer_warps) {
  if (threadIdx.x == 0) {
    for (unsigned i = 0; i < 2 * stages; ++i)
      asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(first + 8 * i),
                   "r"(i < stages ? 1 : consumer_warps));
    asm volatile("fence.proxy.async.shared::cta;");
  }
  __syncthreads();
}

__device__ inline bool elect() {
  unsigned chosen = 0;
  asm volatile("{\n.reg .pred p;\nelect.sync _|p, 0xffffffff;\nselp.u32 %0, 1, 0, p;\n}"
               : "=r"(chosen));
  return chosen != 0;
}

__device__ inline void wait(unsigned barrier, unsigned phase) {
  asm volatile(
      "{\n.reg .pred p;\nagain: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n@!p bra "
      "again;\n}" ::"r"(barrier),
      "r"(phase)
      : "memory");
}

__device__ inline void arrive(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

__device__ inline void expect_bytes(unsigned barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

__device__ inline void load_2d(unsigned target, const void* map, unsigned barrier, unsigned x,
                               unsigned y) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, "
      "%4}], [%2];" ::"r"(target),
      "l"(map), "r"(barrier), "r"(x), "r"(y)
      : "memory");
}

}  // namespace bench::raw
