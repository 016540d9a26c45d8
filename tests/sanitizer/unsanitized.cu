#undef CUDASAFE_SANITIZE
#include <cudasafe/launch.hpp>

#include "sanitizer/unsanitized.hpp"

static __global__ void add_together(cudasafe::device_span<int> values) { values[0] += 1; }

void race_unwatched(cudasafe::stream_ref stream, cudasafe::device_span<int> values) {
  cudasafe::launch(stream, cudasafe::cover(512), add_together, values);
}
