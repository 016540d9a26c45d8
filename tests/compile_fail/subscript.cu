// A 32-bit subscript in each kind of function, with the usual headers and nothing after it that
// would happen to make nvcc report the error. The flags make each case compile alone.
//
// most lines: 12
#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>

namespace cs = cudasafe;

#ifdef MISTAKE_kernel  // expect: call to consteval function
__global__ void clear(cs::device_span<float> s) { s[threadIdx.x] = 0; }  // flags: -O0
#else
__global__ void clear(cs::device_span32<float> s) { s[threadIdx.x] = 0; }
#endif

#ifdef MISTAKE_lambda                                         // expect: call to consteval function
__global__ void clear_one(cs::device_span<float> s, int b) {  // flags: -O0
  [&] { s[b * 2] = 0; }();
}
#else
__global__ void clear_one(cs::device_span32<float> s, int b) {
  [&] { s[b * 2] = 0; }();
}
#endif

#ifdef MISTAKE_host_device  // expect: call to consteval function
__host__ __device__ inline float at(cs::device_span<float> s, int b) {  // flags: -O0
  return s[b * 2];
}
#else
__host__ __device__ inline float at(cs::device_span32<float> s, int b) { return s[b * 2]; }
#endif
