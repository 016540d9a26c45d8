// The kernels of the `checked` group, which checked_kernels.cu provides with and without checks.
#pragma once

#include <cuda_bf16.h>

#include <cudasafe/layout.hpp>

namespace bench {

/// Functions that each launch one kernel.
struct kernel_set {
  template <class T, std::size_t Rank = 2>
  using array = cudasafe::device_mdspan<T, cudasafe::dims<Rank>>;
  using bf16 = __nv_bfloat16;
  using stream = cudasafe::stream_ref;

  void (*saxpy)(stream, array<const float>, array<float>);
  void (*softmax)(stream, array<const float>, array<float>);
  void (*product)(stream, array<const float>, array<float>);
  void (*gemm)(stream, array<const bf16>, array<bf16>);
  void (*attend)(stream, array<const bf16, 4>, array<bf16, 4>);
};

/// The set for each value of `CUDASAFE_CHECKED`.
inline kernel_set kernel_sets[2];

}  // namespace bench
