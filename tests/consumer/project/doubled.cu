#include <cudasafe/launch.hpp>

#include "kernels.hpp"

namespace cs = cudasafe;

cs::device_buffer<int> doubled(cs::stream_ref stream, cs::device_span<const int> values) {
  cs::device_buffer<int> result(stream, values.size());
  cs::for_each(
      stream, values.size(),
      [] __device__(cs::index64 i, cs::device_span<const int> in, cs::device_span<int> out) {
        out[i] = 2 * in[i];
      },
      values, result);
  return result;
}
