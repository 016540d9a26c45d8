// Shows the shortest PyTorch operator: y += a * x in place, on tensors of any rank and three
// dtypes.
#include <cudasafe/interop/torch_operator.hpp>
#include <cudasafe/launch.hpp>

namespace cs = cudasafe;

template <cs::element T>
__global__ void axpy_kernel(float a, cs::device_span<const T> x, cs::device_span<T> y) {
  for (const cs::index64 i : cs::grid_stride(y.size())) y[i] = y[i] + a * x[i];
}

template <cs::element T>
void axpy(cs::stream_ref stream, float a, cs::device_span<const T> x, cs::device_span<T> y) {
  cs::launch(stream, cs::cover(y.size()), axpy_kernel<T>, a, x, y);
}

TORCH_LIBRARY(cudasafe_axpy, library) {
  cs::define_operator<"axpy(a, x[...], y[...])">(library, axpy<float>, axpy<at::Half>,
                                                 axpy<at::BFloat16>);
}
