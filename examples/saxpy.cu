// Shows the basics: device buffers, a kernel launch, and the same launch captured as a graph.
#include <algorithm>
#include <cudasafe/graph.hpp>
#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>
#include <vector>

#include "requirements.hpp"

namespace cs = cudasafe;

__global__ void saxpy(float a, cs::device_span<const float> x, cs::device_span<float> y) {
  for (cs::index64 i : cs::grid_stride(y.size())) y[i] += a * x[i];
}

int main() {
  require_gpu();
  cs::stream stream;
  auto x = cs::to_device(stream, std::vector<float>(1 << 20, 1.0f));  // device_buffer<float>
  cs::device_buffer<float> y(stream, x.size(), 2.0f);
  cs::launch(stream, cs::cover(y.size()), saxpy, 3.0f, x, y);

  cs::graph step = cs::capture(
      stream, [&](cs::recorder& rec) { cs::launch(rec, cs::cover(y.size()), saxpy, 1.0f, x, y); });
  cs::graph_exec exec = step.instantiate();  // keeps step, x and y alive
  exec.launch(stream);

  std::vector<float> result = cs::to_host(stream, y);
  return verdict(std::ranges::count(result, 6.0f) == 1 << 20, "every element is 6");
}
