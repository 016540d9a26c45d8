// Transfers of part of a tile, plain values, and arrays of maps.
#include <cudasafe/tma.hpp>

namespace cs = cudasafe;
namespace tma = cudasafe::tma;

using page = tma::swizzled_tile<float, 8, 32>;
using page_map = tma::store_map<page>;
using row_map = tma::store_map<tma::tile<float, cs::extents<32>>>;

__global__ void parts(const __grid_constant__ page_map pages,
                      const __grid_constant__ row_map rows) {
  __shared__ tma::swizzled_tile<float, 32, 32> tall;
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
#ifdef MISTAKE_half_panel  // expect: TMA copies part of a tile only in whole panels
  barrier.load(tall.sub<8, 16>(1), tma::tile_at(pages, {0, 0}));
#else
  barrier.load(tall.sub<8, 32>(1), tma::tile_at(pages, {0, 0}));
#endif

  const auto nth = [&](int i) { return tma::tile_at(pages, {i, 0}); };
#ifdef MISTAKE_short_stack  // expect: the stacked regions must have as many rows in all
  barrier.load(tall, tma::stacked<3>(nth));
#else
  barrier.load(tall, tma::stacked<4>(nth));
#endif

#ifdef MISTAKE_limited_load  // expect: only a store can have a row limit
  barrier.load(tall.sub<8, 32>(0), tma::limit_rows(nth(0), 3));
#else
  tma::store(tall.sub<8, 32>(0), tma::limit_rows(nth(0), 3));
#endif

  __shared__ row_map::tile_type row;
#ifdef MISTAKE_limited_line  // expect: a row limit needs a two-dimensional tile
  tma::store(row, tma::limit_rows(tma::tile_at(rows, {0}), 3));
#else
  tma::store(row, tma::tile_at(rows, {0}));
#endif
}

struct number {
  __device__ explicit number(int start) : value(start) {}
  int value;
};

#ifdef MISTAKE_plain_without_default  // expect: a plain value must be trivially copyable
static_assert(sizeof(tma::plain<number>) == 4);
#else
static_assert(sizeof(tma::plain<int>) == 4);
#endif

__global__ void plain_values(double scale) {
  __shared__ tma::stages<2, tma::plain<float>> stages;
  auto producer = tma::pipeline(stages, 1).make_producer();
#ifdef MISTAKE_narrowed_value  // expect: a value that converts to T without narrowing
  producer.load(scale);
#else
  producer.load(static_cast<float>(scale));
#endif
}

__global__ void choose_map(tma::map_span<page_map> maps) {
#ifdef MISTAKE_assigned_map  // expect: a kernel cannot change a tensor map
  maps[0] = maps[1];
#else
  auto chosen = maps[0];
  chosen = maps[1];
  tma::prefetch(tma::tile_at(chosen, {0, 0}));
#endif
}
