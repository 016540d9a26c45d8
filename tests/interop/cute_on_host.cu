// Host code cannot get a CuTe tensor of device memory.
#include <cudasafe/interop/cute.hpp>

namespace cs = cudasafe;

// The refusal comes from the host compiler, and skipping nvcc's own passes saves most of the time.
#ifdef MISTAKE_cute_on_host  // expect: host code cannot access device memory
float corner(cs::device_mdspan<float, cs::dims<2>> matrix) {  // flags: -x c++
  return cs::to_cute(matrix)(0, 0);
}
#else
__device__ float corner(cs::device_mdspan<float, cs::dims<2>> matrix) {
  return cs::to_cute(matrix)(0, 0);
}
#endif
