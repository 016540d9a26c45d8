// Shows the sanitizer's report of a race between threads, and then the mended kernel. It is built
// with CUDASAFE_SANITIZE.
#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>
#include <numeric>
#include <vector>

#include "requirements.hpp"

namespace cs = cudasafe;

constexpr int length = 256;

__global__ void reverse(cs::device_span<int> values, cs::shared_span<int> staging, bool mended) {
  staging[threadIdx.x] = values[cs::thread_index()];
  if (mended) __syncthreads();
  values[cs::thread_index()] = staging[length - 1 - threadIdx.x];
}

std::vector<int> reversed(const std::vector<int>& input, bool mended) {
  const cs::stream stream;
  auto values = cs::to_device(stream, input);
  cs::launch(stream, {cs::blocks{1}, cs::threads{length}}, reverse, values, cs::shared<int>(length),
             mended);
  return cs::to_host(stream, values);
}

int main() {
  require_gpu();
  std::vector<int> input(length);
  std::iota(input.begin(), input.end(), 0);
  bool reported = false;
  try {
    reversed(input, false);
  } catch (const cs::sanitizer_error& found) {
    std::puts(found.what());
    reported = true;
  }
  return verdict(reported && reversed(input, true) == std::vector(input.rbegin(), input.rend()),
                 "the race is reported, and with the barrier the values are reversed");
}
