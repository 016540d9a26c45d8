// Shows a bounded append, in a stream compaction that keeps the values above a threshold.
#include <algorithm>
#include <cudasafe/kernel.hpp>

#include "random_values.hpp"
#include "requirements.hpp"

namespace cs = cudasafe;

__global__ void keep_above(cs::device_span<const float> values, float threshold,
                           cs::appender<float> kept) {
  for (const cs::index64 i : cs::grid_stride(values.size())) {
    if (values[i] > threshold) kept.push(values[i]);
  }
}

int main() {
  require_gpu();
  constexpr float threshold = 0.5f;
  std::vector<float> expected = random_values(1'000'003, 1);

  const cs::stream stream;
  const auto values = cs::to_device(stream, expected);
  cs::append_buffer<float> kept(stream, values.size());
  cs::launch(stream, cs::occupy(), keep_above, values, threshold, kept);
  const std::vector<float> result = cs::to_host(stream, kept.items(stream));

  // The values arrive in any order.
  std::vector<float> sorted = result;
  std::ranges::sort(sorted);
  std::erase_if(expected, [](float value) { return value <= threshold; });
  std::ranges::sort(expected);
  return verdict(sorted == expected, "the same values are kept as on the host");
}
