// 5. A tiled tensor map used for an im2col load
#include <cudasafe/tma.hpp>

namespace cs = cudasafe;
namespace tma = cudasafe::tma;

using column = tma::tile<std::uint64_t, cs::extents<32, 16>>;

__global__ void load(const __grid_constant__ tma::tensor_map<tma::tiled, column, 3> tiled,
                     const __grid_constant__ tma::tensor_map<tma::im2col, column, 3> windows) {
  __shared__ column tile;
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
#ifdef MISTAKE_tensor_maps  // expect: a tiled map was given to an im2col load
  barrier.load(tile, tma::pixels_from(tiled, 0, {1}, 0));
#else
  barrier.load(tile, tma::pixels_from(windows, 0, {1}, 0));
#endif
  barrier.wait();

#ifdef MISTAKE_im2col_as_tiled  // expect: an im2col map was given to a tiled transfer
  barrier.load(tile, tma::tile_at(windows, {0, 0, 0}));
#else
  barrier.load(tile, tma::tile_at(tiled, {0, 0, 0}));
#endif
}
