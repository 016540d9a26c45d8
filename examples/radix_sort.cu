// Shows a block scan, and a shared array that is rewritten many times. Each block sorts one segment
// of the keys, a bit at a time.
#include <algorithm>
#include <cudasafe/kernel.hpp>
#include <random>
#include <vector>

#include "requirements.hpp"

namespace cs = cudasafe;

constexpr int segment = 512;

__global__ void sort_segments(cs::block_of<segment> block,
                              cs::shared_array<unsigned, segment> order,
                              cs::device_span<unsigned> keys) {
  const cs::index64 i = cs::thread_index();
  const int rank = block.thread_rank();
  unsigned key = i < keys.size() ? keys[i] : ~0U;  // padding sorts last
  for (int bit = 0; bit < 32; ++bit) {
    // Keys with a 0 go first, and both groups keep their order.
    const bool is_zero = (key >> bit & 1) == 0;
    const cs::scan_result zeros = block.prefix_sum(is_zero ? 1 : 0);
    order.write([&](auto slots) {
      slots[is_zero ? zeros.exclusive : zeros.total + rank - zeros.exclusive] = key;
    });
    key = order[rank];
  }
  if (i < keys.size()) keys[i] = key;
}

int main() {
  require_gpu();
  std::vector<unsigned> expected(100'003);
  std::ranges::generate(
      expected, [random = std::mt19937(1)]() mutable { return cs::narrow<unsigned>(random()); });

  const cs::stream stream;
  auto keys = cs::to_device(stream, expected);
  cs::launch(stream, cs::cover(keys.size()), sort_segments, keys);

  for (cs::index64 first = 0; first < keys.size(); first += segment)
    std::sort(expected.begin() + first, expected.begin() + cs::min(first + segment, keys.size()));
  return verdict(cs::to_host(stream, keys) == expected, "every segment is sorted as by std::sort");
}
