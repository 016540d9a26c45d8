// The kernels of the `race_check` group, which race_check_kernels.cu provides with and without the
// sanitizer.
#pragma once

#include <cudasafe/layout.hpp>

namespace bench {

/// Functions that each launch one kernel.
struct race_check_set {
  using launcher = void (*)(cudasafe::stream_ref,
                            cudasafe::device_mdspan<const float, cudasafe::dims<2>>,
                            cudasafe::device_mdspan<float, cudasafe::dims<2>>);

  launcher saxpy;
  launcher saxpy_loop;
  launcher stencil;
  launcher softmax;
  launcher product;
  launcher transpose;
  launcher scan;
};

}  // namespace bench

/// The set in the benchmark itself, and the set in the sanitized plug-in.
extern "C" const bench::race_check_set* plain_kernels();
extern "C" const bench::race_check_set* sanitized_kernels();
