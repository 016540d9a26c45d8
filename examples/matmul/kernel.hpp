// The persistent, warp-specialized kernel behind gemm.hpp and conv.hpp. Each cluster loops over
// output tiles. In each block, one producer warp loads the operands, and each consumer warpgroup
// multiplies and stores its own rows of the tile.
#pragma once

#include <cuda_bf16.h>

#include <algorithm>
#include <cudasafe/wgmma.hpp>
#include <tuple>

namespace matmul {

namespace cs = cudasafe;
namespace tma = cudasafe::tma;
namespace wgmma = cudasafe::wgmma;
using bf16 = __nv_bfloat16;

/// Says whether the two blocks of a cluster take tiles in adjacent rows or in adjacent columns. The
/// operand that they have in common is loaded once, by multicast. With `none`, a cluster is one
/// block.
enum class pairing : std::uint8_t { none, rows, columns };

/// The shape of a block's output tile, and its division among the consumer warpgroups.
template <int Rows, int Columns, int Consumers, pairing Pairing>
struct tiling {
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr int depth = 64;
  static constexpr int consumers = Consumers;
  static constexpr int consumer_rows = Rows / Consumers;
  static constexpr int cluster_rows = Pairing == pairing::rows ? 2 : 1;
  static constexpr int cluster_columns = Pairing == pairing::columns ? 2 : 1;

  using a_tile = tma::swizzled_tile<bf16, Rows, depth>;
  using b_tile = tma::swizzled_tile<bf16, Columns, depth>;
  using a_multicast = tma::multicast<cluster_columns>;
  using b_multicast = tma::multicast<cluster_rows>;

  // The epilogue stores the result in strips of 64 columns, which leaves most of shared memory for
  // the pipeline stages.
  static constexpr int strip = 64;
  static constexpr std::size_t strips_in_flight = Rows <= 128 ? 2 : 1;
  using c_tile = tma::swizzled_tile<bf16, consumer_rows, strip>;
  using c_map = tma::store_map<c_tile>;

  static constexpr std::size_t stage_bytes =
      std::size_t{225} * 1024 - Consumers * strips_in_flight * sizeof(c_tile);
  struct storage {
    tma::stages<stage_bytes / (sizeof(a_tile) + sizeof(b_tile)), a_tile, b_tile> operands;
    tma::store_stages<strips_in_flight, c_tile> results[Consumers];
  };
};

/// Supplies the operands of a GEMM or a convolution. Its `load` loads `steps()` pairs of tiles for
/// each output tile.
template <class T>
concept operand_source = requires(const T source) {
  typename T::tiling;
  source.a;
  source.b;
};

/// The default epilogue, which stores each sum as it is. An epilogue maps (row, column, sum) to the
/// value to store, and is called only for elements inside the result.
struct identity_epilogue {
  __device__ float operator()(cs::index64 /*row*/, cs::index64 /*column*/, float sum) const {
    return sum;
  }
};

template <operand_source Source, std::copy_constructible Epilogue,
          class Tiling = typename Source::tiling>
__global__ void __launch_bounds__(wgmma::specialized_threads<Tiling::consumers>, 1)
    kernel(const __grid_constant__ Source source, const __grid_constant__ typename Tiling::c_map c,
           const __grid_constant__ wgmma::tile_scheduler scheduler, const Epilogue epilogue,
           cs::shared_ref<typename Tiling::storage> shared) {
  if (threadIdx.x == 0) {
    tma::prefetch(source.a);
    tma::prefetch(source.b);
    tma::prefetch(c);
  }
  const tma::pipeline pipeline(shared->operands, 4 * Tiling::consumers, tma::whole_cluster);
  // With programmatic dependent launch, the setup above overlaps the previous kernel, and the next
  // kernel's setup may overlap the rest of this one.
  cs::wait_for_previous_kernel();
  cs::allow_next_kernel();

  const auto produce = [&] {
    pipeline.produce([&](auto& producer) {
      for (const auto [i, j] : scheduler) source.load(producer, i, j);
    });
  };

  const auto consume = [&](wgmma::warpgroup& group) {
    auto consumer = pipeline.make_consumer();
    tma::store_pipeline results(shared->results[group.index()], group.team());
    for (const auto [i, j] : scheduler) {
      wgmma::accumulator<Tiling::consumer_rows, Tiling::columns> sum(group);
      wgmma::main_loop(sum, consumer, source.steps(), [&](auto a, auto b) {
        return wgmma::product{a.template sub<Tiling::consumer_rows, Tiling::depth>(group.index()),
                              wgmma::transposed(b)};
      });

      const cs::index64 tile_row = i * Tiling::consumers + group.index();
      const cs::index64 first_column = j * Tiling::columns;
      sum.for_each([&](int y, int x, float& value) {
        const cs::index64 row = tile_row * Tiling::consumer_rows + y;
        if (row < c.shape()[0] && first_column + x < c.shape()[1])
          value = epilogue(row, first_column + x, value);
      });
      constexpr int strips = Tiling::columns / Tiling::strip;
#pragma unroll
      for (int strip = 0; strip < strips; ++strip) {
        results.store(tma::tile_at(c, {tile_row, j * strips + strip}),
                      [&](auto tile) { sum.store(tile, strip); });
      }
    }
  };
  wgmma::specialize<Tiling::consumers>(produce, consume);
}

/// Launches the kernel for a result that `c` describes.
template <operand_source Source, std::copy_constructible Epilogue,
          class Tiling = typename Source::tiling>
void run(cs::stream_ref stream, const Source& source, const typename Tiling::c_map& c,
         const Epilogue& epilogue) {
  const wgmma::tile_scheduler scheduler(
      {cs::ceil_div(c.shape()[0], Tiling::rows), cs::ceil_div(c.shape()[1], Tiling::columns)},
      {Tiling::cluster_rows, Tiling::cluster_columns}, /*band=*/8);
  cs::launch(stream,
             scheduler.grid(cs::threads{wgmma::specialized_threads<Tiling::consumers>})
                 .with(cs::dependent),
             kernel<Source, Epilogue>, source, c, scheduler, epilogue,
             cs::shared<typename Tiling::storage>());
}

/// The tilings to choose from. Each is one more kernel to compile.
template <class... Tilings>
struct tiling_list {};

/// Calls `use(tiling)` with the tiling that should be fastest for a problem of this size. `aligned`
/// says that the operands' rows start on 128-byte cache lines. If they do not, each fetch touches
/// two lines, and L2 bandwidth becomes the limit.
template <class... Tilings, class Use>
  requires(std::invocable<Use, Tilings> && ...)
void with_best_tiling(tiling_list<Tilings...> /*all*/, cs::device gpu, cs::index64 rows,
                      cs::index64 columns, cs::index64 depth, bool aligned, Use use) {
  const auto cost = [&]<class Tiling>(Tiling /*tiling*/) {
    const cs::index64 clusters = cs::ceil_div(rows, Tiling::rows * Tiling::cluster_rows) *
                                 cs::ceil_div(columns, Tiling::columns * Tiling::cluster_columns);
    const cs::index64 waves = cs::ceil_div(
        clusters * Tiling::cluster_rows * Tiling::cluster_columns, gpu.multiprocessors());
    // The time of a main loop step grows with the tile's area, and with the number of rows that a
    // block loads itself. A cluster of two takes longer to launch. The weights come from timing the
    // tilings against each other.
    const int fetched =
        Tiling::rows / Tiling::cluster_columns + Tiling::columns / Tiling::cluster_rows;
    const int start = Tiling::cluster_rows * Tiling::cluster_columns > 1 ? 32768 : 0;
    return start + waves * cs::ceil_div(depth, Tiling::depth) *
                       (Tiling::rows * Tiling::columns + (aligned ? 16 : 64) * fetched);
  };
  const cs::index64 least = std::min({cost(Tilings{})...});
  std::ignore = ((cost(Tilings{}) == least && (use(Tilings{}), true)) || ...);
}

}  // namespace matmul
