// The cp.async.bulk instructions that cuda::ptx lacks: those with a cache hint, im2col loads, and
// prefetches. Coordinates and offsets are listed innermost axis first, and shared-memory addresses
// have 32 bits. Only multicast loads use .shared::cluster, because on sm_120 that state space
// compiles to a call into the driver.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cudasafe/core/version.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail::ptx {

using cache_policy = std::uint64_t;

struct cache_hint {
  bool given = false;
  cache_policy policy = 0;
};

#define CUDASAFE_POLICY(name)                                                 \
  __device__ inline cache_policy name() {                                     \
    cache_policy policy = 0;                                                  \
    asm("createpolicy.fractional.L2::" #name ".b64 %0, 1.0;" : "=l"(policy)); \
    return policy;                                                            \
  }
CUDASAFE_POLICY(evict_normal)
CUDASAFE_POLICY(evict_first)
CUDASAFE_POLICY(evict_last)
#undef CUDASAFE_POLICY

// The operands of one cp.async.bulk.tensor. The compiler drops those that an instruction does not
// use.
struct box_operands {
  const void* map = nullptr;
  cache_hint hint;
  std::int32_t at[5] = {};
  std::uint16_t offset[3] = {};
  std::uint32_t tile = 0;
  std::uint32_t barrier = 0;
  std::uint16_t blocks = 0;  // The CTA mask of the blocks that receive a multicast.
};

// clang-format off
#define CUDASAFE_BOX_ASM(text)                                                                   \
  asm volatile(text ::"l"(box.map), "l"(box.hint.policy), "r"(box.tile), "r"(box.barrier),       \
               "h"(box.blocks), "r"(box.at[0]), "r"(box.at[1]), "r"(box.at[2]), "r"(box.at[3]),  \
               "r"(box.at[4]), "h"(box.offset[0]), "h"(box.offset[1]), "h"(box.offset[2])        \
               : "memory")

#define CUDASAFE_BOX(instruction, operands)                              \
  if (box.hint.given) {                                                  \
    CUDASAFE_BOX_ASM(instruction ".L2::cache_hint " operands ", %1;");   \
  } else {                                                               \
    CUDASAFE_BOX_ASM(instruction " " operands ";");                      \
  }

#define CUDASAFE_BOX_READS(rank, im2col, mode, at, offsets)                                      \
  template <>                                                                                    \
  struct box_reads<rank, im2col> {                                                               \
    __device__ static void load(const box_operands& box) {                                       \
      CUDASAFE_BOX("cp.async.bulk.tensor." #rank "d.shared::cta.global" mode                     \
                   ".mbarrier::complete_tx::bytes", "[%2], [%0, " at "], [%3]" offsets)          \
    }                                                                                            \
    __device__ static void multicast(const box_operands& box) {                                  \
      CUDASAFE_BOX("cp.async.bulk.tensor." #rank "d.shared::cluster.global" mode                 \
                   ".mbarrier::complete_tx::bytes.multicast::cluster",                           \
                   "[%2], [%0, " at "], [%3]" offsets ", %4")                                    \
    }                                                                                            \
    __device__ static void prefetch(const box_operands& box) {                                   \
      CUDASAFE_BOX("cp.async.bulk.prefetch.tensor." #rank "d.L2.global" mode,                    \
                   "[%0, " at "]" offsets)                                                       \
    }                                                                                            \
  };

#define CUDASAFE_TILED(rank, at)                                                                 \
  CUDASAFE_BOX_READS(rank, false, ".tile", at, "")                                               \
  template <>                                                                                    \
  __device__ inline void store_box<rank>(const box_operands& box) {                              \
    CUDASAFE_BOX("cp.async.bulk.tensor." #rank "d.global.shared::cta.tile.bulk_group",           \
                 "[%0, " at "], [%2]")                                                           \
  }
// clang-format on

template <std::size_t Rank, bool Im2col>
struct box_reads;

template <std::size_t Rank>
__device__ void store_box(const box_operands& box);

CUDASAFE_TILED(1, "{%5}")
CUDASAFE_TILED(2, "{%5, %6}")
CUDASAFE_TILED(3, "{%5, %6, %7}")
CUDASAFE_TILED(4, "{%5, %6, %7, %8}")
CUDASAFE_TILED(5, "{%5, %6, %7, %8, %9}")
CUDASAFE_BOX_READS(3, true, ".im2col", "{%5, %6, %7}", ", {%10}")
CUDASAFE_BOX_READS(4, true, ".im2col", "{%5, %6, %7, %8}", ", {%10, %11}")
CUDASAFE_BOX_READS(5, true, ".im2col", "{%5, %6, %7, %8, %9}", ", {%10, %11, %12}")
#undef CUDASAFE_TILED
#undef CUDASAFE_BOX_READS
#undef CUDASAFE_BOX
#undef CUDASAFE_BOX_ASM

__device__ inline void load_bytes(std::uint32_t to, const void* from, std::uint32_t bytes,
                                  std::uint32_t barrier, cache_policy policy) {
  asm volatile(
      "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], "
      "[%1], %2, [%3], %4;" ::"r"(to),
      "l"(__cvta_generic_to_global(from)), "r"(bytes), "r"(barrier), "l"(policy)
      : "memory");
}

__device__ inline void store_bytes(void* to, std::uint32_t from, std::uint32_t bytes,
                                   cache_policy policy) {
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group.L2::cache_hint [%0], [%1], %2, %3;" ::"l"(
          __cvta_generic_to_global(to)),
      "r"(from), "r"(bytes), "l"(policy)
      : "memory");
}

__device__ inline void prefetch_bytes(const void* from, std::uint32_t bytes, cache_policy policy) {
  asm volatile("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, %2;" ::"l"(
                   __cvta_generic_to_global(from)),
               "r"(bytes), "l"(policy)
               : "memory");
}

__device__ inline void prefetch_map(const void* map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail::ptx
