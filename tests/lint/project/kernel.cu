#include <index_types.hpp>

__global__ void KERNEL_NAME(float* values, kernel_index row, int width) {
#ifdef __CUDA_ARCH__
  values[row * width] = 0;
#endif
#ifdef __clang__
  stands_for_an_intrinsic_that_only_nvcc_has();
#endif
}
