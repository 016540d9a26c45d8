// Compiled unchecked, with no image for Hopper, and linked first. It is never called.
#include "other_targets.hpp"

void instantiate_for_other_gpu(cs::stream_ref stream, cs::device_span<int> out) {
  use_library_kernels(stream);
  cs::for_each(stream, 1, report_checks{}, out);
}
