// Transfers.
#include <cudasafe/tma/barrier.hpp>
#include <cudasafe/tma/bulk.hpp>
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
#ifdef MISTAKE_region_rank  // expect: the number of values is not the rank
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

#ifdef MISTAKE_too_many_stages  // expect: a pipeline has 1 to 16 stages
static_assert(alignof(tma::stages<17, tile>) >= 8);
#else
static_assert(alignof(tma::stages<16, tile>) >= 8);
#endif

#ifdef MISTAKE_stages_too_large  // expect: the stages are larger than a block's 227 KiB
static_assert(alignof(tma::stages<4, tma::swizzled_tile<float, 128, 128>>) >= 8);
#else
static_assert(alignof(tma::stages<3, tma::swizzled_tile<float, 128, 128>>) >= 8);
#endif

#ifdef MISTAKE_no_store_stages  // expect: a pipeline needs at least one stage
static_assert(alignof(tma::store_stages<0, tile>) >= 8);
#else
static_assert(alignof(tma::store_stages<1, tile>) >= 8);
#endif

__global__ void addressing(float* out) {
  __shared__ tile staging;
#ifdef MISTAKE_tile_rank  // expect: the number of coordinates is not the tile's rank
  out[0] = staging(3);
#else
  out[0] = staging(0, 3);
#endif

#ifdef MISTAKE_odd_vector  // expect: a vector must be whole elements
  out[1] = staging.view().as<float3>(0, 0).x;
#else
  out[1] = staging.view().as<float4>(0, 0).x;
#endif

#ifdef MISTAKE_uneven_sub_tile  // expect: sub-tiles must divide
  out[2] = staging.view().sub<3, 32>(1)(0, 0);
#else
  out[2] = staging.view().sub<4, 32>(1)(0, 0);
#endif
}

__global__ void loads_and_reductions(
    const __grid_constant__ tma::store_map<tile> out,
    [[maybe_unused]] const __grid_constant__ tma::tensor_map<tma::tiled, tile, 2, tma::multicast<2>>
        to_cluster) {
  __shared__ tile staging;
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
#ifdef MISTAKE_barrier_multicast  // expect: use a pipeline with whole_cluster
  barrier.load(staging, tma::tile_at(to_cluster, {0, 0}));
#else
  barrier.load(staging, tma::tile_at(out, {0, 0}));
#endif

#ifdef MISTAKE_const_tile  // expect: cannot load into a const tile
  barrier.load(static_cast<const tile&>(staging), tma::tile_at(out, {0, 0}));
#else
  barrier.load(staging, tma::tile_at(out, {0, 0}));
#endif
  barrier.wait();

#ifdef MISTAKE_float_minimum  // expect: TMA adds float, 16-bit floats
  tma::reduce<tma::reduction::min>(staging, tma::tile_at(out, {0, 0}));
#else
  tma::reduce<tma::reduction::add>(staging, tma::tile_at(out, {0, 0}));
#endif
}

using line = tma::tile<float, cs::extents<64>>;

__global__ void bulk_transfers(cs::device_span<float> values,
                               const __grid_constant__ tma::store_map<line> out) {
  __shared__ line staging;
#ifdef MISTAKE_bulk_element  // expect: the tile's element type is not the span's
  tma::store(staging, tma::bulk(values.as<int>()));
#else
  tma::store(staging, tma::bulk(values));
#endif

#ifdef MISTAKE_bulk_swizzle  // expect: a bulk copy needs a tile that is one plain run
  __shared__ tile rows;
  tma::store(rows, tma::bulk(values));
#else
  __shared__ tma::tile<float, cs::extents<8, 32>> rows;
  tma::store(rows, tma::bulk(values));
#endif

#ifdef MISTAKE_bulk_into_const  // expect: cannot store into const elements
  tma::store(staging, tma::bulk(cs::device_span<const float>(values)));
#else
  tma::store(staging, tma::bulk(values));
#endif

#ifdef MISTAKE_bulk_reduction  // expect: a bulk region cannot be reduced into
  tma::reduce<tma::reduction::add>(staging, tma::bulk(values));
#else
  tma::reduce<tma::reduction::add>(staging, tma::tile_at(out, {0}));
#endif
}
