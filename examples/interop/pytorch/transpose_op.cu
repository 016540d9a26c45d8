// Shows a PyTorch operator, which wraps the TMA transpose. transpose_op.py builds and calls it.
#include <ATen/ops/empty.h>
#include <cuda_bf16.h>
#include <torch/library.h>

#include <cudasafe/interop/torch.hpp>

#include "../../transpose.hpp"

namespace cs = cudasafe;

// What cudasafe throws reaches Python as a RuntimeError.
template <cs::tma::tile_element T>
at::Tensor transpose_as(const at::Tensor& matrix) {
  const auto in = cs::borrow<const T, cs::dims<2>, cs::pitched>(matrix);
  at::Tensor result = at::empty({in.extent(1), in.extent(0)}, matrix.options());
  tiled_transpose::transpose<T>(cs::torch_stream(matrix), in, cs::borrow<T, cs::dims<2>>(result));
  return result;
}

at::Tensor transpose(const at::Tensor& matrix) {
  if (matrix.scalar_type() == at::kBFloat16) return transpose_as<__nv_bfloat16>(matrix);
  return transpose_as<float>(matrix);
}

TORCH_LIBRARY(cudasafe_example, library) { library.def("transpose", transpose); }
