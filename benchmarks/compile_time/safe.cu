#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>

namespace cs = cudasafe;

__global__ void saxpy(float a, cs::device_span<const float> x, cs::device_span<float> y) {
  for (const cs::index64 i : cs::grid_stride(y.size())) y[i] += a * x[i];
}

int main() {
  const std::vector<float> host(1 << 20, 1.0f);
  const cs::stream stream;
  const auto x = cs::to_device(stream, host);
  auto y = cs::to_device(stream, host);
  cs::launch(stream, cs::cover(y.size()), saxpy, 3.0f, x, y);
  return cs::to_host(stream, y)[0] == 4 ? 0 : 1;
}
