// A plain .cpp file that shares streams, buffers, captures and exceptions with a shared library.
#include <cudasafe/cudasafe.hpp>

#include "kernels.hpp"

namespace cs = cudasafe;

int main() {
  if (cs::device::count() == 0) return 77;
  const cs::stream stream;
  auto values = cs::to_device(stream, {1, 2, 3});
  const cs::device_span<const int> view = values;
  cs::device_buffer<int> result;
  const cs::graph graph =
      cs::capture(stream, [&](cs::recorder& rec) { result = doubled(rec, view); });
  values = {};
  graph.instantiate().launch(stream);
  if (cs::to_host(stream, result) != std::vector{2, 4, 6}) return 1;
  if (cs::to_host(stream, sevens(stream, 2)) != std::vector{7, 7}) return 1;
  try {
    (void)doubled(stream, view);
  } catch (const cs::usage_error&) {
    return 0;
  }
  return 1;
}
