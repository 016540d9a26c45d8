// This file is compiled without checks and with no image for Hopper, and is linked first. Its
// function is never called: it only instantiates the same templates as the tests.
#include "other_targets.hpp"

void instantiate_for_other_gpu(cs::stream_ref stream, cs::device_span<int> out) {
  use_library_kernels(stream);
  cs::for_each(stream, 1, report_checks{}, out);
}
