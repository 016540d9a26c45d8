// A malloc_heap, placement new and host allocation all work in a file that refuses raw malloc.
#include <cudasafe/heap/no_raw_malloc.hpp>

// These come second, so that the library's own allocator is compiled under the refusal.
#include <cudasafe/heap.hpp>
#include <memory>

#include "support/gpu.hpp"

namespace {

constexpr int words = 16;

// Reverses each thread's words by way of a block.
__global__ void reverse(cs::malloc_ref heap, cs::device_span<const int> in,
                        cs::device_span<int> out) {
  const cs::index64 start = cs::thread_index() * words;
  const auto block = heap.allocate<int>(words);
  const cs::device_span<int> kept = block.or_trap();
  for (cs::index64 i = 0; i < words; ++i) new (&kept[i]) int(in[start + i]);
  __syncthreads();
  for (cs::index64 i = 0; i < words; ++i) out[start + i] = __ldcg(&kept[words - 1 - i]);
}

}  // namespace

TEST_CASE("a malloc_heap serves kernels while raw malloc is refused") {
  constexpr int threads = 256;
  const cs::stream stream;
  std::vector<int> values = random_vector<int>(cs::index64{threads} * words);
  const auto in = cs::to_device(stream, values);
  cs::device_buffer<int> out(stream, in.size(), -1);
  cs::malloc_heap heap(stream, 1 << 20);
  cs::launch(stream, {cs::blocks{1}, cs::threads{threads}}, reverse, heap, in, out);

  for (auto row = values.begin(); row != values.end(); row += words) std::reverse(row, row + words);
  CHECK(cs::to_host(stream, out) == values);
  const cs::heap_usage usage = heap.usage(stream);
  CHECK(usage.failures == 0);
  CHECK(usage.blocks_in_use == 0);
}

TEST_CASE("host code still allocates") {
  const std::unique_ptr<void, void (*)(void*)> block(std::malloc(64), std::free);
  CHECK(block != nullptr);
  CHECK(*std::make_unique<int>(7) == 7);
}
