// CuTe tensors with 32-bit strides. These cases count only where CUTLASS is installed.
#include <cstdint>
#include <cute/tensor.hpp>

__global__ void tensors(float* raw, int rows, int width, std::int64_t wide) {
  const auto global = cute::make_gmem_ptr(raw);
  const auto shape = cute::make_shape(rows, width);
  cute::make_tensor(global, shape)(1, 1) = 0;  // lint: wrapped-offset
  const auto steps = cute::make_stride(width, cute::_1{});
  cute::make_tensor(raw, cute::make_layout(shape, steps))(1, 1) = 0;  // lint: wrapped-offset
  cute::make_tensor(global, shape, cute::make_stride(wide, cute::_1{}))(1, 1) = 0;
  cute::make_tensor(global, cute::Shape<cute::_8, cute::_8>{})(1, 1) = 0;

  extern __shared__ float staged[];
  cute::make_tensor(cute::make_smem_ptr(&staged[0]), shape)(1, 1) = 0;
}
