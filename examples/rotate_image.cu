// Shows textures and surfaces. It turns an image about its center, with bilinear filtering.
#include <algorithm>
#include <cmath>
#include <cudasafe/launch.hpp>
#include <cudasafe/texture.hpp>

#include "random_values.hpp"
#include "requirements.hpp"

namespace cs = cudasafe;
namespace tex = cudasafe::tex;

constexpr int width = 300;
constexpr int height = 200;

// Where the center of pixel (x, y) comes from.
__host__ __device__ float2 source_of(int x, int y, float angle) {
  const float u = static_cast<float>(x) + 0.5f - width / 2.0f;
  const float v = static_cast<float>(y) + 0.5f - height / 2.0f;
  return {u * cosf(angle) - v * sinf(angle) + width / 2.0f,
          u * sinf(angle) + v * cosf(angle) + height / 2.0f};
}

__global__ void turn(tex::texture_view<float, tex::d2> in, tex::surface_view<float, tex::d2> out,
                     cs::index_space<2> pixels, float angle) {
  for (const auto [y, x] : cs::grid_stride(pixels)) {
    const float2 from = source_of(cs::narrow<int>(x), cs::narrow<int>(y), angle);
    out.write(in(from.x, from.y), x, y);
  }
}

float bilinear(const std::vector<float>& pixels, float2 at) {
  const auto pixel = [&](float x, float y) {
    const cs::index64 row = std::clamp(static_cast<int>(y), 0, height - 1);
    return pixels[row * width + std::clamp(static_cast<int>(x), 0, width - 1)];
  };
  const float left = std::floor(at.x - 0.5f);
  const float top = std::floor(at.y - 0.5f);
  const auto along_row = [&](float y) {
    return std::lerp(pixel(left, y), pixel(left + 1, y), at.x - 0.5f - left);
  };
  return std::lerp(along_row(top), along_row(top + 1), at.y - 0.5f - top);
}

int main() {
  require_gpu();
  const cs::stream stream;
  const std::vector<float> pixels = random_values(cs::index64{width} * height, 1);
  const float angle = 0.5f;

  tex::array<float, tex::d2> image(stream, {.width = width, .height = height});
  cs::copy(stream, pixels, image);
  const tex::texture<float, tex::d2> smooth(image, {.filter = tex::linear});
  tex::array<float, tex::d2> turned(stream, image.size());
  tex::surface<float, tex::d2> target(turned);
  const cs::index_space<2> space(turned.shape());
  cs::launch(stream, cs::cover(space.size()), turn, smooth, target, space, angle);

  const std::vector<float> result = cs::to_host(stream, turned);
  bool right = true;
  for (cs::index64 i = 0; i < result.size(); ++i) {
    const float2 from = source_of(cs::narrow<int>(i % width), cs::narrow<int>(i / width), angle);
    // The hardware's weights have 8 fractional bits.
    right = right && std::abs(result[i] - bilinear(pixels, from)) < 0.02f;
  }
  return verdict(right, "the turned image");
}
