// The tutorial's finished program.
#include <cstdio>
#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>
#include <numeric>
#include <string>
#include <vector>

namespace cs = cudasafe;

__global__ void smooth(cs::device_span<const float> image, cs::device_span<float> result,
                       int width) {
  const auto in = image.subspan(cs::block_index() * width, width);
  const auto out = result.subspan(cs::block_index() * width, width);
  for (const cs::index64 x : cs::block_stride(width))
    out[x] = (in[x] + in[cs::min(x + 1, width - 1)]) / 2;
}

int main(int argc, char** argv) try {
  const int width = argc > 2 ? std::stoi(argv[1]) : 2000;
  const int height = argc > 2 ? std::stoi(argv[2]) : 1000;
  std::vector<float> pixels(cs::index64{width} * height);
  std::iota(pixels.begin(), pixels.end(), 0.0f);

  const cs::stream stream;
  cs::device_buffer<float> image = cs::to_device(stream, pixels);
  cs::device_buffer<float> result(stream, image.size());
  cs::launch(stream, {cs::blocks{height}, cs::threads{256}}, smooth, image, result, width);

  const std::vector<float> found = cs::to_host(stream, result);
  cs::index64 wrong = 0;
  for (cs::index64 i = 0; i < found.size(); ++i)
    wrong += found[i] != pixels[i] + (i % width == width - 1 ? 0.0f : 0.5f) ? 1 : 0;
  std::printf("the first pixel is %g, and %ld are wrong\n", found[0], wrong.value());
  return wrong == 0 ? 0 : 1;
} catch (const cs::error& failure) {
  std::puts(failure.what());
  return 1;
}
