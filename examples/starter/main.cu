// A complete program to start a project from. It squares a million numbers on the GPU.
#include <cstdio>
#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>
#include <numeric>
#include <vector>

namespace cs = cudasafe;

__global__ void square(cs::device_span<double> values) {
  for (const cs::index64 i : cs::grid_stride(values.size())) values[i] *= values[i];
}

int main() try {
  if (cs::device::count() == 0) {
    std::puts("not run: there is no GPU");
    return 77;
  }
  std::vector<double> numbers(1'000'000);
  std::iota(numbers.begin(), numbers.end(), 1.0);

  const cs::stream stream;
  cs::device_buffer<double> values = cs::to_device(stream, numbers);
  cs::launch(stream, cs::cover(values.size()), square, values);
  const std::vector<double> squares = cs::to_host(stream, values);

  for (double& number : numbers) number *= number;
  std::printf("%s: the last square is %.0f\n", squares == numbers ? "correct" : "WRONG",
              squares.back());
  return squares == numbers ? 0 : 1;
} catch (const cs::error& failure) {
  std::puts(failure.what());
  return 1;
}
