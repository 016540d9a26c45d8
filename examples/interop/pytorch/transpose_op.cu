// Shows a PyTorch operator with a result, which wraps the TMA transpose. transpose_op.py builds it,
// and gives it a backward.
#include <cudasafe/interop/torch_operator.hpp>

#include "../../transpose.hpp"

namespace cs = cudasafe;

TORCH_LIBRARY(cudasafe_example, library) {
  using tiled_transpose::transpose;
  cs::define_operator<"transpose(matrix[m, n]) -> turned[n, m]">(library, transpose<float>,
                                                                 transpose<__nv_bfloat16>);
}
