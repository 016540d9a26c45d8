// Transfers.
#include <cudasafe/tma/barrier.hpp>
#include <cudasafe/tma/pipeline.hpp>
#include <cudasafe/tma/store.hpp>
#include <cudasafe/tma/tiled_region.hpp>

namespace cs = cudasafe;
namespace tma = cudasafe::tma;

using tile = tma::swizzled_tile<float, 8, 32>;
using map = tma::tensor_map<tma::tiled, tile>;

#ifdef MISTAKE_not_grid_constant  // expect: must_be_a_const_grid_constant_parameter
// no line: ptxas reports it, by the kernel's missing function
__global__ void fetch(map in) { tma::prefetch(tma::tile_at(in, {0, 0})); }
#else
__global__ void fetch(const __grid_constant__ map in) { tma::prefetch(tma::tile_at(in, {0, 0})); }
#endif

__global__ void transfers(const __grid_constant__ map in,
                          const __grid_constant__ tma::store_map<tile> out) {
#ifdef MISTAKE_copied_map  // expect: must_be_a_const_grid_constant_parameter
  // no line: ptxas reports it, by the kernel's missing function
  const map source = in;
#else
  const map& source = in;
#endif

  __shared__ tile staging;
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
#ifdef MISTAKE_rank  // expect: the number of values is not the rank
  barrier.load(staging, tma::tile_at(source, {0, 0, 0}));
#else
  barrier.load(staging, tma::tile_at(source, {0, 0}));
#endif

#ifdef MISTAKE_other_swizzle  // expect: element type, shape or swizzle is not the map's
  __shared__ tma::tile<float, cs::extents<8, 32>> other;
  barrier.load(other, tma::tile_at(in, {0, 0}));
#else
  __shared__ map::tile_type other;
  barrier.load(other, tma::tile_at(in, {0, 0}));
#endif
  barrier.wait();

#ifdef MISTAKE_store_through_load_map  // expect: the map is for loads only
  tma::store(staging, tma::tile_at(in, {0, 0}));
#else
  tma::store(staging, tma::tile_at(out, {0, 0}));
#endif
}

__global__ void piped(
    const __grid_constant__ tma::tensor_map<tma::tiled, tile, 2, tma::multicast<2>> in) {
  __shared__ tma::stages<2, tile, tile> stages;
#ifdef MISTAKE_lone_multicast  // expect: make the pipeline with whole_cluster
  const tma::pipeline pipeline(stages, 1);
  pipeline.make_producer().load(tma::tile_at(in, {0, 0}), tma::tile_at(in, {1, 0}));
#else
  const tma::pipeline pipeline(stages, 1, tma::whole_cluster);
#endif

#ifdef MISTAKE_missing_tile  // expect: one region for each tile
  pipeline.make_producer().load(tma::tile_at(in, {0, 0}));
#else
  pipeline.make_producer().load(tma::tile_at(in, {0, 0}), tma::tile_at(in, {1, 0}));
#endif

  auto consumer = pipeline.make_consumer();
#ifdef MISTAKE_released_stage  // expect: a temporary stage is released at once
  consumer.wait().tile()(0, 0) = 0;
#else
  const auto stage = consumer.wait();
  stage.tile()(0, 0) = 0;
#endif
}
