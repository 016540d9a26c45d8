// Issues every kind of load except multicast, through a barrier and through a pipeline.
// check_instructions.sh inspects the generated code.
#include <cudasafe/tma.hpp>

namespace cs = cudasafe;
namespace tma = cudasafe::tma;
using tile = tma::tile<int, cs::extents<8, 8>>;

__global__ void load(const __grid_constant__ tma::tensor_map<tma::tiled, tile> boxes,
                     const __grid_constant__ tma::tensor_map<tma::im2col, tile, 3> pixels,
                     cs::device_span<const int> run) {
  __shared__ tile target;
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
  barrier.load(target, tma::bulk(run));

  __shared__ tma::stages<2, tile, tile> stages;
  const tma::pipeline pipeline(stages, 1);
  pipeline.produce([&](auto& producer) {
    for (cs::index64 i = 0; i < run.size(); ++i) {
      producer.load(tma::tile_at(boxes, {i, 0}, tma::cache::evict_first),
                    tma::pixels_from(pixels, i, {0}, 0));
    }
  });
}
