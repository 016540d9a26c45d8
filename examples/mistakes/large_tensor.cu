// 1. An offset into a tensor of 2.5 billion elements, kept in an int
#include <cudasafe/layout/device_mdspan.hpp>

namespace cs = cudasafe;

__global__ void clear_row(cs::device_mdspan<short, cs::dims<5>> tensor, int batch, int layer) {
#ifdef MISTAKE_large_tensor  // expect: a 64-bit index does not fit a shorter integer
  const int offset = batch * tensor.stride(0) + layer * tensor.stride(1);
#else
  const cs::index64 offset = batch * tensor.stride(0) + layer * tensor.stride(1);
#endif
  tensor.flat()[cs::index64{offset} + threadIdx.x] = 0;
}
