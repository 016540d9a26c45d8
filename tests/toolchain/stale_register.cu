// A correct kernel, without cudasafe, that nvcc 13.0.88 compiles into one that sometimes computes a
// wrong address on Hopper. No test runs it. Build and run it by hand, with no sanitizer:
//
//   nvcc -std=c++20 -gencode arch=compute_90a,code=sm_90a stale_register.cu && ./a.out
//
// The conversion to the second base class tests the pointer for null, so the tile's shared address
// is recovered from a 64-bit generic one. In the SASS, with other instructions between these:
//
//   LEA.HI.X R13, R0, R11.reuse, ...  // R11 is the high word, and goes to the operand reuse cache
//   MOV R11, R10                      // now R11 is the low word
//   LEA R11, R0, R11, 0xa             // sometimes still reads the high word
//
// The high word changes from run to run, and so does the misalignment that is reported. The kernel
// fails sooner under compute-sanitizer. Small edits change the schedule, and hide the fault.
#include <cuda.h>

#include <cstdint>
#include <cstdio>
#include <cuda/ptx>

namespace ptx = cuda::ptx;

constexpr int stage_count = 2;
constexpr bool verify = false;  // Even this dead code affects instruction scheduling.

template <int Bytes, int Alignment>
struct alignas(Alignment) tile {
  char bytes[Bytes];
};
using first_tile = tile<2048, 1024>;
using second_tile = tile<1024, 128>;

template <class Tile>
struct ring {
  Tile tiles[stage_count];
};
struct rings : ring<first_tile>, ring<second_tile> {};

struct stages {
  rings both;
  std::uint64_t full[stage_count];
  std::uint64_t empty[stage_count];
};

template <class Tile>
__device__ Tile& tile_in(ring<Tile>& own, unsigned stage) {
  return own.tiles[stage];
}

[[noreturn]] __device__ __noinline__ void report(const char* rule, const char* first_name,
                                                 long long first, const char* second_name,
                                                 long long second) {
  printf("%s (%s %lld, %s %lld) in block %u\n", rule, first_name, first, second_name, second,
         blockIdx.x);
  __trap();
  __builtin_unreachable();
}

__device__ unsigned address_of(const void* shared) {
  return static_cast<unsigned>(__cvta_generic_to_shared(shared));
}

__device__ bool is_shared(const void* pointer) {
  unsigned shared = 0;
  asm("{\n.reg .pred p;\nisspacep.shared p, %1;\nselp.u32 %0, 1, 0, p;\n}"
      : "=r"(shared)
      : "l"(pointer));
  return shared != 0;
}

__device__ bool elect() {
  unsigned chosen = 0;
  asm volatile("{\n.reg .pred p;\nelect.sync _|p, 0xffffffff;\nselp.u32 %0, 1, 0, p;\n}"
               : "=r"(chosen));
  return chosen != 0;
}

__device__ __forceinline__ void wait(std::uint64_t& barrier, unsigned phase, unsigned stage) {
  for (std::uint64_t start = 0; !ptx::mbarrier_try_wait_parity(&barrier, phase);) {
    const std::uint64_t now = ptx::get_sreg_globaltimer();
    if (start == 0) start = now;
    if (now - start >= 10'000'000'000ULL) report("timed out", "stage", stage, "seconds", 10);
  }
}

template <class Tile>
__device__ __forceinline__ unsigned checked_address(Tile* target) {
  const unsigned address = address_of(target);
  if (!(is_shared(target) && address % alignof(Tile) == 0))
    report("misaligned", "shared", is_shared(target), "bytes past", address % alignof(Tile));
  return address;
}

__device__ __forceinline__ void load(unsigned target, const CUtensorMap* map, unsigned barrier,
                                     int x, int y) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.tile.mbarrier::complete_tx::bytes [%0], [%1, "
      "{%3, %4}], [%2];" ::"r"(target),
      "l"(map), "r"(barrier), "r"(x), "r"(y)
      : "memory");
}

__device__ void random_delay(unsigned salt) {
  const unsigned hash = (salt + 977 * (threadIdx.x / 32) + 131 * blockIdx.x) * 2654435761U;
  if (hash >> 30 == 0) __nanosleep(hash >> 16 & 4095);
}

__global__ void stream_tiles(const __grid_constant__ CUtensorMap first,
                             const __grid_constant__ CUtensorMap second, unsigned* zero, int trips,
                             int first_row, int second_row) {
  __shared__ stages storage;
  if (threadIdx.x == 0) {
    for (int i = 0; i < stage_count; ++i) {
      ptx::mbarrier_init(&storage.full[i], 1);
      ptx::mbarrier_init(&storage.empty[i], 3);
    }
  }
  ptx::fence_proxy_async(ptx::space_shared);
  __syncthreads();
  unsigned stage = 0;
  unsigned phase = 0;
  stages& shared = storage;  // The reference keeps the null test from being optimized out.
  if (threadIdx.x / 32 == 3) {
    if (!elect()) return;
    if (const unsigned found = atomicAdd(zero, 0U))
      report("not zero", "next", found + 1, "warp", 3);
    for (int trip = 0; trip < trips; ++trip) {
      random_delay(trip);
      const auto first_y = static_cast<int>(trip * 16LL);
      const auto first_x = static_cast<int>(blockIdx.y * 32LL);
      const auto second_y = static_cast<int>(trip * 32LL);
      const auto second_x = static_cast<int>(blockIdx.x * 8LL);
      wait(storage.empty[stage], phase ^ 1, stage);
      (void)ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared,
                                           &storage.full[stage], 3072);
      load(checked_address(&tile_in<first_tile>(shared.both, stage)), &first,
           address_of(&storage.full[stage]), first_x, first_y | first_row);
      load(checked_address(&tile_in<second_tile>(shared.both, stage)), &second,
           address_of(&storage.full[stage]), second_x, second_y | second_row);
      if (++stage == stage_count) {
        stage = 0;
        phase ^= 1;
      }
    }
    for (int i = 0; i < stage_count; ++i) {
      wait(storage.empty[stage], phase ^ 1, stage);
      if (++stage == stage_count) {
        stage = 0;
        phase ^= 1;
      }
    }
    return;
  }
  for (int trip = 0; trip < trips; ++trip) {
    wait(storage.full[stage], phase, stage);
    random_delay(trip);
    if (verify) {
      unsigned sum = 0;
      for (unsigned i = threadIdx.x % 32; i < 512; i += 32)
        sum += tile_in<first_tile>(shared.both, stage).bytes[i] +
               3 * tile_in<second_tile>(shared.both, stage).bytes[i % 256];
      if (sum != 0) printf("not zero\n");
    }
    __syncwarp();
    if (threadIdx.x % 32 == 0) (void)ptx::mbarrier_arrive(&storage.empty[stage]);
    if (++stage == stage_count) {
      stage = 0;
      phase ^= 1;
    }
  }
}

CUtensorMap map_of(void* tensor, unsigned columns, unsigned rows) {
  void* encode = nullptr;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault);
  const cuuint64_t shape[] = {64, 1024};
  const cuuint64_t pitch[] = {256};
  const cuuint32_t box[] = {columns, rows};
  const cuuint32_t steps[] = {1, 1};
  CUtensorMap map{};
  reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(encode)(
      &map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, tensor, shape, pitch, box, steps,
      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return map;
}

int main() {
  unsigned* zeros = nullptr;
  if (cudaMalloc(&zeros, 1 << 20) != cudaSuccess) return 2;
  cudaMemset(zeros, 0, 1 << 20);
  const CUtensorMap first = map_of(zeros, 32, 16);
  const CUtensorMap second = map_of(zeros, 8, 32);
  for (int launch = 0; launch < 20'000; ++launch) {
    stream_tiles<<<dim3(16, 16), 128>>>(first, second, zeros, launch % 2 == 0 ? 4 : 40, 0, 0);
    if (cudaDeviceSynchronize() == cudaSuccess) continue;
    std::printf("launch %d failed\n", launch);
    return 1;
  }
  std::puts("no launch failed");
}
