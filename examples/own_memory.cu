// Shows memory that the program manages itself: host memory that is pinned where it lies, a pool
// that another library could share, and a buffer that grows without moving.
#include <cudasafe/allocator.hpp>
#include <cudasafe/launch.hpp>

#include "random_values.hpp"
#include "requirements.hpp"

namespace cs = cudasafe;

constexpr cs::index64 chunk = 1 << 20;

std::vector<float> read_samples() { return random_values(8 * chunk, 1); }

__global__ void square(cs::device_span<const float> in, cs::device_span<float> out) {
  for (const cs::index64 i : cs::grid_stride(out.size())) out[i] = in[i] * in[i];
}

int main() {
  require_gpu();
  const cs::stream stream;
  cs::pinned_buffer<float> samples = cs::register_host(read_samples());
  cudaMemPool_t pool = nullptr;
  cs::check(cudaDeviceGetDefaultMemPool(&pool, stream.device().id()));
  const cs::memory_resource shared(pool);

  cs::growable_buffer<float> squares(stream, /*max_size=*/1'000'000'000);
  for (cs::index64 first = 0; first < samples.size(); first += chunk) {
    cs::device_buffer<float> staged(stream, chunk, shared);
    cs::copy(stream, samples.subspan(first, chunk), staged);  // The host does not wait.
    squares.resize(first + chunk);  // Earlier kernels may still be writing to it.
    cs::launch(stream, cs::cover(chunk), square, staged, squares.last(chunk));
  }

  std::vector<float> expected = read_samples();
  for (float& value : expected) value *= value;
  return verdict(cs::to_host(stream, squares) == expected, "every square");
}
