// The mbarrier, named barrier, election and address-space instructions that cuda::ptx lacks.
#pragma once

#include <cstdint>
#include <cudasafe/core/version.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail::ptx {

// clang declares __nanosleep only in files that happen to include CUB.
__device__ inline void sleep_nanoseconds(std::uint32_t count) {
  asm volatile("nanosleep.u32 %0;" : : "r"(count));
}

// Arrives on the mbarrier at this address in block `block` of the cluster. cuda::ptx offers this
// only with a cluster-scope release, which waits for all of the thread's global stores.
__device__ inline void arrive_in_block(std::uint32_t barrier, std::uint32_t block) {
  asm volatile(
      "{\n.reg .b32 remote;\n"
      "mapa.shared::cluster.u32 remote, %0, %1;\n"
      "mbarrier.arrive.shared::cluster.b64 _, [remote];\n}" ::"r"(barrier),
      "r"(block)
      : "memory");
}

// PTX requires this before an mbarrier's memory is initialized again, or used for anything else.
__device__ inline void invalidate_barrier(std::uint32_t barrier) {
  asm volatile("mbarrier.inval.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

// Replaces __isShared, which makes nvcc 13.0 crash when it is given the address of a base class of
// a __shared__ object.
__device__ inline bool is_shared(const void* pointer) {
  std::uint32_t shared = 0;
  asm("{\n.reg .pred p;\nisspacep.shared p, %1;\nselp.u32 %0, 1, 0, p;\n}"
      : "=r"(shared)
      : "l"(pointer));
  return shared != 0;
}

// Returns true in one of `lanes`, which is the same on every call. All of them must call it. Unlike
// a test of the lane index, elect.sync tells ptxas that a single thread runs what follows, so ptxas
// does not wrap each TMA instruction in a loop over the active threads.
__device__ inline bool elect(std::uint32_t lanes = ~0U) {
  std::uint32_t chosen = 0;
  asm volatile("{\n.reg .pred p;\nelect.sync _|p, %1;\nselp.u32 %0, 1, 0, p;\n}"
               : "=r"(chosen)
               : "r"(lanes));
  return chosen != 0;
}

// Reads shared memory anew at each call.
__device__ __forceinline__ std::uint32_t load_shared(std::uint32_t address) {
  std::uint32_t word = 0;
  asm volatile("ld.volatile.shared.u32 %0, [%1];" : "=r"(word) : "r"(address));
  return word;
}

// A number below 64 * 256 that no other running warp has. It changes if the warp is preempted.
__device__ __forceinline__ std::uint32_t warp_slot() {
  std::uint32_t processor = 0;
  std::uint32_t warp = 0;
  asm volatile("mov.u32 %0, %%smid;\nmov.u32 %1, %%warpid;" : "=r"(processor), "=r"(warp));
  return processor % 256 * 64 + warp % 64;
}

// A block barrier that counts the threads in which `vote` is true. Unlike __syncthreads_count, it
// is defined when warps reach it through different instructions.
__device__ inline std::uint32_t sync_and_count(bool vote) {
  std::uint32_t count = 0;
  asm volatile("{\n.reg .pred p;\nsetp.ne.u32 p, %1, 0;\nbarrier.red.popc.u32 %0, 0, p;\n}"
               : "=r"(count)
               : "r"(vote ? 1U : 0U)
               : "memory");
  return count;
}

// cuda::ptx has this too, but the lower layers may not include it.
__device__ inline std::uint64_t nanoseconds() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__device__ inline void sync_named(std::uint32_t barrier, std::uint32_t threads) {
  asm volatile("barrier.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail::ptx
