// 4. Using an in-kernel allocation that may have failed
#include <cudasafe/heap.hpp>

namespace cs = cudasafe;

__global__ void scratch(cs::malloc_ref heap) {
  const auto block = heap.allocate<int>(512);
#ifdef MISTAKE_kernel_allocation  // expect: the allocation may have failed
  block[0] = 1;
#else
  block.match([](cs::device_span<int> words) { words[0] = 1; }, [] {});
#endif
}
