// The tutorial, with buffers and a checked launch. The launch is refused.
#include <cstdio>
#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>
#include <numeric>
#include <string>
#include <vector>

namespace cs = cudasafe;

__global__ void smooth(float* image, int width) {
  int at = blockIdx.x * width + threadIdx.x;
  image[at] = (image[at] + image[at + 1]) / 2;
}

int main(int argc, char** argv) try {
  const int width = argc > 2 ? std::stoi(argv[1]) : 2000;
  const int height = argc > 2 ? std::stoi(argv[2]) : 1000;
  std::vector<float> pixels(width * height);
  std::iota(pixels.begin(), pixels.end(), 0.0f);

  const cs::stream stream;
  cs::device_buffer<float> image = cs::to_device(stream, pixels);
  cs::launch(stream, {cs::blocks{height}, cs::threads{width}}, smooth, image, width);
  std::printf("the first pixel is %g\n", cs::to_host(stream, image)[0]);
} catch (const cs::error& failure) {
  std::puts(failure.what());
  return 1;
}
