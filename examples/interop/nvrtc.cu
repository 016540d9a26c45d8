// Shows a kernel that is compiled at run time, and launched with the usual checks.
#include <algorithm>
#include <cudasafe/interop/nvrtc.hpp>
#include <cudasafe/memory.hpp>

#include "../requirements.hpp"

namespace cs = cudasafe;

constexpr std::string_view source = R"(
extern "C" __global__ void saxpy(float a, const float* x, float* y, long count) {
  const long i = long{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) y[i] += a * x[i];
})";

int main() {
  require_gpu();
  const cs::stream stream;
  const cs::device_buffer<float> x(stream, 100'000, 1.0f);
  cs::device_buffer<float> y(stream, x.size(), 2.0f);

  const cs::library library = cs::compile(source, {.kernels = {"saxpy"}});
  const auto saxpy = library.kernel<void(float, const float*, float*, long)>("saxpy");
  cs::launch(stream, cs::cover(y.size()), saxpy, 3.0f, x, y, y.size());

  return verdict(std::ranges::count(cs::to_host(stream, y), 5.0f) == y.size(),
                 "every element is 5");
}
