// A pipeline in the safe API, against the same kernel in raw PTX. Each block streams its tiles
// through four stages, and four warps sum a sample of each.
#include <cuda.h>
#include <cudaTypedefs.h>

#include <cudasafe/tma.hpp>

#include "data.hpp"
#include "raw_ptx.hpp"

namespace bench::tma_overhead_cases {
namespace {

namespace tma = cs::tma;

constexpr int rows = 64;
constexpr int columns = 32;
constexpr int stage_count = 4;
constexpr int trips = 72;
constexpr int consumer_warps = 4;
constexpr int image_side = 56;  // of the im2col input, which has 8 tiles of channels

using tile = tma::swizzled_tile<unsigned, rows, columns>;
using tiled_map = tma::tensor_map<tma::tiled, tile>;
using window_map = tma::tensor_map<tma::im2col, tile, 4>;

template <tma::map_type Map>
__global__ void sum_safely(const __grid_constant__ Map map, unsigned* sums) {
  __shared__ tma::stages<stage_count, tile> stages;
  const tma::pipeline pipeline(stages, consumer_warps);
  if (tma::warp_index() == consumer_warps) {
    pipeline.produce([&](auto& producer) {
      for (int trip = 0; trip < trips; ++trip) {
        if constexpr (std::is_same_v<Map, tiled_map>) {
          producer.load(tma::tile_at(map, {blockIdx.x, trip}));
        } else {
          producer.load(
              tma::pixels_from(map, cs::block_index() * rows, {trip / 24, trip / 8 % 3}, trip % 8));
        }
      }
    });
    return;
  }
  auto consumer = pipeline.make_consumer();
  unsigned sum = 0;
  for (int trip = 0; trip < trips; ++trip) {
    const auto stage = consumer.wait();
    const uint4 words = stage.tile().template as<uint4>(threadIdx.x / 2, threadIdx.x % 2 * 5);
    sum = sum * 3 + words.x + words.w;
  }
  sums[blockIdx.x * 128 + threadIdx.x] = sum;
}

template <bool Im2col>
__global__ void sum_raw(const __grid_constant__ CUtensorMap map, unsigned* sums) {
  alignas(1024) __shared__ uint4 tiles[stage_count][rows][columns / 4];
  __shared__ std::uint64_t barriers[2 * stage_count];
  const auto full = raw::address(barriers);
  const unsigned empty = full + 8 * stage_count;
  raw::init_barriers(full, stage_count, consumer_warps);
  if (threadIdx.x >= 32 * consumer_warps) {
    if (!raw::elect()) return;
    const unsigned pixel = blockIdx.x * rows;
    for (unsigned trip = 0; trip < trips; ++trip) {
      const unsigned stage = trip % stage_count;
      const auto target = raw::address(tiles[stage]);
      raw::wait(empty + 8 * stage, (trip / stage_count & 1) ^ 1);
      raw::expect_bytes(full + 8 * stage, rows * columns * 4);
      if constexpr (Im2col) {
        asm volatile(
            "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes "
            "[%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(target),
            "l"(&map), "r"(full + 8 * stage), "r"(trip % 8 * columns), "r"(pixel % image_side - 1),
            "r"(pixel / image_side % image_side - 1), "r"(pixel / image_side / image_side),
            "h"(static_cast<unsigned short>(trip / 8 % 3)),
            "h"(static_cast<unsigned short>(trip / 24))
            : "memory");
      } else {
        raw::load_2d(target, &map, full + 8 * stage, trip * columns, pixel);
      }
    }
    return;
  }
  unsigned sum = 0;
  for (unsigned trip = 0; trip < trips; ++trip) {
    const unsigned stage = trip % stage_count;
    raw::wait(full + 8 * stage, trip / stage_count & 1);
    const uint4 words = tiles[stage][threadIdx.x / 2][threadIdx.x % 2 * 5 ^ threadIdx.x / 2 % 8];
    sum = sum * 3 + words.x + words.w;
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncwarp();
    if (threadIdx.x % 32 == 0) raw::arrive(empty + 8 * stage);
  }
  sums[blockIdx.x * 128 + threadIdx.x] = sum;
}

template <class Function>
  requires std::is_pointer_v<Function>
Function driver(const char* name) {
  void* address = nullptr;
  cs::check(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault));
  return reinterpret_cast<Function>(address);
}

template <tma::map_type Map>
void run_case(cs::stream_ref stream, const std::string& name, cs::index64 blocks, const Map& map,
              const CUtensorMap& raw_map) {
  cs::device_buffer<unsigned> sums(stream, blocks * 128);
  cs::device_buffer<unsigned> expected(stream, sums.size(), 0);
  const cs::config grid{cs::blocks{blocks}, cs::threads{32 * (consumer_warps + 1)}};
  const auto ours = [&] { cs::launch(stream, grid, sum_safely<Map>, map, sums); };
  const auto theirs = [&] {
    cs::launch(stream, grid, sum_raw<std::is_same_v<Map, window_map>>, cs::unsafe::trust(raw_map),
               expected);
  };
  theirs();
  compare(stream, {name, "raw PTX", "GB/s", 1e-9 * (blocks * trips * sizeof(tile)), clock::gpu, 4,
                   31, ours, theirs, produces(stream, ours, sums, expected)});
}

const registered group([](cs::stream_ref stream) {
  if (!wanted("tma_overhead/")) return;
  constexpr cs::index64 blocks = 3136;
  constexpr cuuint32_t ones[] = {1, 1, 1, 1};
  auto input = random_buffer<unsigned>(stream, blocks * rows * trips * columns);
  CUtensorMap raw_map{};

  constexpr cuuint64_t matrix[] = {cuuint64_t{trips} * columns, blocks * rows};
  constexpr cuuint64_t pitch[] = {matrix[0] * 4};
  constexpr cuuint32_t box[] = {columns, rows};
  cs::check(driver<PFN_cuTensorMapEncodeTiled_v12000>("cuTensorMapEncodeTiled")(
      &raw_map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, cs::unsafe::raw_pointer(input), matrix, pitch,
      box, ones, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  run_case(stream, "tma_overhead/tiled", blocks,
           tiled_map(cs::as_mdspan(input, {matrix[1], matrix[0]})), raw_map);

  constexpr cuuint64_t images[] = {cuuint64_t{8} * columns, image_side, image_side,
                                   blocks * rows / image_side / image_side};
  constexpr cuuint64_t strides[] = {images[0] * 4, images[0] * 4 * image_side,
                                    images[0] * 4 * image_side * image_side};
  constexpr int corner[] = {-1, -1};
  cs::check(driver<PFN_cuTensorMapEncodeIm2col_v12000>("cuTensorMapEncodeIm2col")(
      &raw_map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 4, cs::unsafe::raw_pointer(input), images, strides,
      corner, corner, columns, rows, ones, CU_TENSOR_MAP_INTERLEAVE_NONE,
      CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  const auto tensor = cs::as_mdspan(input.subspan(0, blocks * rows * images[0]),
                                    {images[3], image_side, image_side, images[0]});
  run_case(stream, "tma_overhead/im2col", blocks,
           window_map(tensor, {.filter = {3, 3}, .padding = {1, 1}}), raw_map);
});

}  // namespace
}  // namespace bench::tma_overhead_cases
