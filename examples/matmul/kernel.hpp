// The persistent, warp-specialized kernel behind gemm.hpp and conv.hpp. Each cluster loops over
// output tiles. In each block, one producer warp loads the operands, and each consumer warpgroup
// multiplies and stores its own rows of the tile.
#pragma once

#include "tiling.hpp"

namespace matmul {

/// Supplies the operands of a GEMM or a convolution. Its `load` loads a pair of tiles for each step
/// of a `tile_work`.
template <class T>
concept operand_source = requires(const T source) {
  typename T::tiling;
  source.a;
  source.b;
};

/// Maps (row, column, sum) to the value to store, and is called only for elements inside the
/// result. This uses the type trait because clang cannot evaluate `std::copy_constructible` for a
/// kernel.
template <class T>
concept epilogue_function = std::is_copy_constructible_v<T>;

/// The default epilogue, which stores each sum as it is.
struct identity_epilogue {
  __device__ float operator()(cs::index64 /*row*/, cs::index64 /*column*/, float sum) const {
    return sum;
  }
};

/// Writes one element of the result, for the tiles that do not leave through TMA.
template <epilogue_function Epilogue, bool Swapped>
struct finish_element {
  cs::device_mdspan<bf16, cs::dims<2>, cs::strided> c;
  Epilogue epilogue;

  __device__ void operator()(cs::index64 y, cs::index64 x, float sum) const {
    const cs::index64 row = Swapped ? x : y;
    const cs::index64 column = Swapped ? y : x;
    if (row < c.extent(0) && column < c.extent(1)) c(row, column) = epilogue(row, column, sum);
  }
};

template <class Tiling>
  requires(Tiling::depth > 0)
__device__ auto make_pipeline(typename Tiling::storage& shared) {
  constexpr int consumer_warps = 4 * Tiling::consumers;
  if constexpr (Tiling::cluster_size > 1) {
    return tma::pipeline(shared.operands, consumer_warps, tma::whole_cluster);
  } else {
    return tma::pipeline(shared.operands, consumer_warps);
  }
}

template <operand_source Source, epilogue_function Epilogue, class Tiling = typename Source::tiling>
__global__ void __launch_bounds__(wgmma::specialized_threads<Tiling::consumers>, 1)
    kernel(const __grid_constant__ Source source, const __grid_constant__ typename Tiling::c_map c,
           const __grid_constant__ wgmma::split_scheduler<Tiling::rows, Tiling::columns> scheduler,
           const finish_element<Epilogue, Tiling::is_swapped> finish, bool early,
           cs::shared_ref<typename Tiling::storage> shared) {
  if (threadIdx.x == 0) {
    tma::prefetch(source.a);
    tma::prefetch(source.b);
    tma::prefetch(c);
  }
  const tma::pipeline pipeline = make_pipeline<Tiling>(*shared);

  const auto produce = [&] {
    pipeline.produce([&](auto& producer) {
      bool is_first = true;
      for (wgmma::tile_work work : scheduler) {
        // With programmatic dependent launch, all up to here overlaps the previous kernel.
        if (is_first) {
          cs::wait_for_previous_kernel();
          if (early) cs::allow_next_kernel();
          is_first = false;
        }
        // A cluster can reach past the edge. Such a block loads a real tile, which is faster.
        if (Tiling::cluster_rows > 1 && work.row * Tiling::rows >= c.shape()[0]) work.row = 0;
        if (Tiling::cluster_columns > 1 && work.column * Tiling::columns >= c.shape()[1])
          work.column = 0;
        source.load(producer, work);
      }
    });
  };

  const auto consume = [&](wgmma::warpgroup& group) {
    auto consumer = pipeline.make_consumer();
    tma::store_pipeline results(shared->results[group.index()], group.team());
    cs::wait_for_previous_kernel();
    for (const wgmma::tile_work work : scheduler) {
      wgmma::accumulator<Tiling::consumer_rows, Tiling::columns> sum(group);
      wgmma::main_loop(sum, consumer, work.steps, [&](auto a, auto b) {
        return wgmma::product{a.template sub<Tiling::consumer_rows, Tiling::depth>(group.index()),
                              wgmma::transposed(b)};
      });
      if (work.is_partial()) {
        scheduler.save(work, sum, group.index());
        continue;
      }

      const cs::index64 tile_row = work.row * Tiling::consumers + group.index();
      const cs::index64 first_column = work.column * Tiling::columns;
      const cs::index64 first_row = tile_row * Tiling::consumer_rows;
      sum.for_each([&](int y, int x, float& value) {
        if constexpr (Tiling::is_swapped) {
          finish(first_row + y, first_column + x, value);
        } else if (first_row + y < c.shape()[0] && first_column + x < c.shape()[1]) {
          value = finish.epilogue(first_row + y, first_column + x, value);
        }
      });
      constexpr int strips = Tiling::is_swapped ? 0 : Tiling::columns / Tiling::strip;
#pragma unroll
      for (int strip = 0; strip < strips; ++strip) {
        results.store(tma::tile_at(c, {tile_row, work.column * strips + strip}),
                      [&](auto tile) { sum.store(tile, strip); });
      }
    }
  };
  wgmma::specialize<Tiling::consumers>(produce, consume);
}

/// Launches the kernel for the array or view `c`, and then the reduction if `split` needs one. With
/// `early`, the next kernel's setup may overlap this one.
template <operand_source Source, class Result, epilogue_function Epilogue,
          class Tiling = typename Source::tiling>
  requires std::constructible_from<typename Tiling::c_map, Result&>
void run(cs::stream_ref stream, const Source& source, Result& c, const Epilogue& epilogue,
         wgmma::k_split split, bool early = true) {
  const auto [m, n] = c.shape();
  wgmma::split_plan<Tiling::rows, Tiling::columns> plan(
      stream, Tiling::is_swapped ? cs::coords{n, m} : cs::coords{m, n}, source.steps(), split,
      {Tiling::cluster_rows, Tiling::cluster_columns}, /*band=*/16 * 128 / Tiling::rows);
  const finish_element<Epilogue, Tiling::is_swapped> finish{c, epilogue};
  cs::launch(
      stream,
      plan.grid(cs::threads{wgmma::specialized_threads<Tiling::consumers>}).with(cs::dependent),
      kernel<Source, Epilogue>, source, typename Tiling::c_map(c), plan, finish, early,
      cs::shared<typename Tiling::storage>());
  plan.reduce(stream, finish);
}

}  // namespace matmul
