// Kernels that library_test.cu loads from a fatbin.
__device__ int calls[2];

extern "C" __global__ void add(int* values, long count, int amount) {
  if (threadIdx.x < count) values[threadIdx.x] += amount;
  if (threadIdx.x == 0) ++calls[1];
}

namespace math {

__global__ void scale(float* values, float factor) { values[threadIdx.x] *= factor; }
__global__ void scale(double* values, double factor) { values[threadIdx.x] *= factor; }
__global__ void scale(const int* from, float* to) {
  to[threadIdx.x] = static_cast<float>(from[threadIdx.x]);
}

}  // namespace math
