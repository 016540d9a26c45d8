// The tutorial, within bounds. The sanitizer finds a race.
#include <cstdio>
#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>
#include <numeric>
#include <string>
#include <vector>

namespace cs = cudasafe;

__global__ void smooth(cs::device_span<float> image, int width) {
  const cs::device_span<float> row = image.subspan(cs::block_index() * width, width);
  for (const cs::index64 x : cs::block_stride(width)) {
    const float right = row[cs::min(x + 1, width - 1)];
    row[x] = (row[x] + right) / 2;
  }
}

int main(int argc, char** argv) try {
  const int width = argc > 2 ? std::stoi(argv[1]) : 2000;
  const int height = argc > 2 ? std::stoi(argv[2]) : 1000;
  std::vector<float> pixels(cs::index64{width} * height);
  std::iota(pixels.begin(), pixels.end(), 0.0f);

  const cs::stream stream;
  cs::device_buffer<float> image = cs::to_device(stream, pixels);
  cs::launch(stream, {cs::blocks{height}, cs::threads{256}}, smooth, image, width);
  std::printf("the first pixel is %g\n", cs::to_host(stream, image)[0]);
} catch (const cs::error& failure) {
  std::puts(failure.what());
  return 1;
}
