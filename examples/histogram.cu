// Shows atomic views, and a grid sized by occupancy. It computes a histogram of bytes: each block
// counts in shared memory, then adds its counts to the result.
#include <algorithm>
#include <cstdint>
#include <cudasafe/kernel.hpp>
#include <random>
#include <vector>

#include "requirements.hpp"

namespace cs = cudasafe;

constexpr int bin_count = 256;

// By counting in shared memory first, a block needs at most one global atomic for each bin.
__global__ void histogram(cs::any_block block, cs::shared_array<unsigned, bin_count> counts,
                          cs::device_span<const std::uint8_t> bytes,
                          cs::atomic_span<unsigned> bins) {
  counts.fill(0);
  counts.accumulate([&](auto tally) {
    for (const cs::index64 i : cs::grid_stride(bytes.size())) ++tally[bytes[i]];
  });
  for (const cs::index64 bin : block.stride(bin_count)) {
    if (counts[bin] != 0) bins[bin] += counts[bin];
  }
}

// Each value is the smaller of two random bytes, so the atomics contend for the low bins.
std::vector<std::uint8_t> random_bytes(std::size_t count) {
  std::mt19937 random(1);
  std::vector<std::uint8_t> bytes(count);
  for (std::uint8_t& byte : bytes) {
    const std::mt19937::result_type bits = random();
    byte = cs::narrow<std::uint8_t>(std::min(bits & 0xff, (bits >> 8) & 0xff));
  }
  return bytes;
}

std::vector<unsigned> count_on_host(const std::vector<std::uint8_t>& bytes) {
  std::vector<unsigned> bins(bin_count, 0);
  for (std::uint8_t byte : bytes) ++bins[byte];
  return bins;
}

int main() {
  require_gpu();
  // The size is not a multiple of the block size, so the last iteration of the loop is partial.
  const std::vector<std::uint8_t> bytes = random_bytes(10'000'019);

  cs::stream stream;
  const cs::device_buffer<std::uint8_t> device_bytes = cs::to_device(stream, bytes);
  cs::device_buffer<unsigned> bins(stream, bin_count, 0U);

  // Every block has to clear and merge its bins, so launch only as many blocks as can run at once.
  cs::launch(stream, cs::occupy(), histogram, device_bytes, bins);

  const std::vector<unsigned> result = cs::to_host(stream, bins);
  return verdict(result == count_on_host(bytes), "all 256 bins match a count on the host");
}
