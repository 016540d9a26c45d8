// The main loop's rate for each tile shape and type, against the same loop with hand-made barriers
// and descriptors. The raw loop takes only the bare instruction text from the library's table.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cudasafe/wgmma.hpp>

#include "data.hpp"
#include "raw_ptx.hpp"

namespace bench::gemm_tile_cases {
namespace {

namespace tma = cs::tma;
namespace wgmma = cs::wgmma;
namespace ptx = cs::detail::ptx;

constexpr int rows = 128;
constexpr int stage_count = 4;
constexpr int steps = 512;
constexpr int distinct_steps = 16;  // so that the operands stay in L2

template <wgmma::operand_element T, int N>
struct shape {
  static constexpr int depth = 128 / sizeof(T);
  using a_map = tma::tensor_map<tma::tiled, tma::swizzled_tile<T, rows, depth>>;
  using b_map = tma::tensor_map<tma::tiled, tma::swizzled_tile<T, N, depth>>;
  using stages = tma::stages<stage_count, typename a_map::tile_type, typename b_map::tile_type>;

  struct alignas(1024) raw_stages {
    char a[stage_count][rows * 128];
    char b[stage_count][N * 128];
    std::uint64_t barriers[2 * stage_count];
  };
};

template <wgmma::operand_element T, int N, class Shape = shape<T, N>>
__global__ void __launch_bounds__(384, 1)
    safe_loop(const __grid_constant__ typename Shape::a_map a,
              const __grid_constant__ typename Shape::b_map b,
              cs::shared_ref<typename Shape::stages> stages, float* out) {
  const tma::pipeline pipeline(*stages, 8);
  wgmma::specialize<2>(
      [&] {
        pipeline.produce([&](auto& producer) {
          for (int k = 0; k < steps; ++k)
            producer.load(tma::tile_at(a, {blockIdx.x % 8, k % distinct_steps}),
                          tma::tile_at(b, {blockIdx.x / 8 % 4, k % distinct_steps}));
        });
      },
      [&](wgmma::warpgroup& group) {
        auto consumer = pipeline.make_consumer();
        wgmma::accumulator<64, N> sum(group);
        wgmma::main_loop(sum, consumer, steps, [&](auto x, auto y) {
          return wgmma::product{x.template sub<64, Shape::depth>(group.index()),
                                wgmma::transposed(y)};
        });
        float largest = -INFINITY;
        sum.for_each(
            [&](int /*row*/, int /*column*/, float value) { largest = fmaxf(largest, value); });
        out[blockIdx.x * 256 + threadIdx.x] = largest;
      });
}

template <wgmma::operand_element T, int N, class Shape = shape<T, N>>
__global__ void __launch_bounds__(384, 1)
    raw_loop([[maybe_unused]] const __grid_constant__ typename Shape::a_map a,
             [[maybe_unused]] const __grid_constant__ typename Shape::b_map b,
             [[maybe_unused]] cs::shared_ref<typename Shape::raw_stages> stages,
             [[maybe_unused]] float* out) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  const unsigned full = raw::address(stages->barriers);
  const unsigned empty = full + 8 * stage_count;
  raw::init_barriers(full, stage_count, 8);
  const unsigned group = __shfl_sync(~0U, threadIdx.x / 128, 0);
  if (group == 2) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x >= 288 || !raw::elect()) return;
    for (unsigned k = 0; k < steps; ++k) {
      const unsigned stage = k % stage_count;
      raw::wait(empty + 8 * stage, (k / stage_count & 1) ^ 1);
      raw::expect_bytes(full + 8 * stage, (rows + N) * 128);
      raw::load_2d(raw::address(stages->a[stage]), &a, full + 8 * stage,
                   k % distinct_steps * Shape::depth, blockIdx.x % 8 * rows);
      raw::load_2d(raw::address(stages->b[stage]), &b, full + 8 * stage,
                   k % distinct_steps * Shape::depth, blockIdx.x / 8 % 4 * N);
    }
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    const auto descriptor = [](unsigned address) {
      return 0x4000004000010000ULL | (address & 0x3FFFF) >> 4;
    };
    constexpr int form = sizeof(T) == 1 ? 4 : 0;
    float sum[N / 2] = {};
#pragma unroll 1
    for (unsigned k = 0; k < steps; ++k) {
      const unsigned stage = k % stage_count;
      raw::wait(full + 8 * stage, k / stage_count & 1);
      const std::uint64_t x = descriptor(raw::address(stages->a[stage]) + group * 64 * 128);
      const std::uint64_t y = descriptor(raw::address(stages->b[stage]));
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
      for (std::uint64_t i = 0; i < 4; ++i)
        ptx::mma<N>::template add<cs::detail::kind_of<T>, false, form, form>(
            sum, {{}, x + 2 * i, y + 2 * i});
      asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 1;" ::
                       : "memory");
      if (k > 0 && threadIdx.x % 32 == 0) raw::arrive(empty + 8 * ((k - 1) % stage_count));
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    float largest = -INFINITY;
#pragma unroll
    for (float& value : sum) {
      asm volatile("" : "+f"(value));
      largest = fmaxf(largest, value);
    }
    out[blockIdx.x * 256 + threadIdx.x] = largest;
  }
#endif
}

template <wgmma::operand_element T, int N>
void run_case(cs::stream_ref stream, const std::string& type) {
  using sizes = shape<T, N>;
  const std::string name = "gemm_tile/" + type + "_128x" + std::to_string(N);
  if (!wanted(name)) return;
  constexpr cs::index64 width = cs::index64{distinct_steps} * sizes::depth;
  const auto values = random_buffer<T>(stream, 2048 * width);
  const typename sizes::a_map a(cs::as_mdspan(values.subspan(0, 1024 * width), {1024, width}));
  const typename sizes::b_map b(
      cs::as_mdspan(values.subspan(1024 * width, 1024 * width), {1024, width}));
  const cs::index64 blocks = stream.device().multiprocessors();
  cs::device_buffer<float> out(stream, blocks * 256);
  cs::device_buffer<float> expected(stream, out.size(), 0);
  const cs::config grid{cs::blocks{blocks}, cs::threads{384}};
  const auto ours = [&] {
    cs::launch(stream, grid, safe_loop<T, N>, a, b, cs::shared<typename sizes::stages>(), out);
  };
  const auto theirs = [&] {
    cs::launch(stream, grid, raw_loop<T, N>, a, b, cs::shared<typename sizes::raw_stages>(),
               expected);
  };
  theirs();
  compare(stream, {name, "raw PTX", "TFLOP/s", 2e-12 * (blocks * rows * N * sizes::depth * steps),
                   clock::gpu, 4, 41, ours, theirs, produces(stream, ours, out, expected)});
}

const registered group([](cs::stream_ref stream) {
  run_case<__nv_bfloat16, 64>(stream, "bf16");
  run_case<__nv_bfloat16, 128>(stream, "bf16");
  run_case<__nv_bfloat16, 192>(stream, "bf16");
  run_case<__nv_bfloat16, 256>(stream, "bf16");
  run_case<__half, 128>(stream, "fp16");
  run_case<__half, 256>(stream, "fp16");
  run_case<float, 128>(stream, "tf32");
  run_case<float, 256>(stream, "tf32");
  run_case<__nv_fp8_e4m3, 128>(stream, "fp8");
  run_case<__nv_fp8_e4m3, 256>(stream, "fp8");
});

}  // namespace
}  // namespace bench::gemm_tile_cases
