// Uploading rows, and allocating inside kernels.
#include <cudasafe/heap.hpp>
#include <random>

#include "data.hpp"

namespace bench::structures_cases {
namespace {

void jagged_upload(cs::stream_ref stream) {
  std::mt19937 random(1);
  std::vector<std::vector<unsigned>> rows(10'000);
  for (std::vector<unsigned>& row : rows) {
    row.resize(1 + random() % 1024);
    for (unsigned& value : row) value = static_cast<unsigned>(random());
  }
  cs::device_jagged<unsigned> uploaded;
  std::vector<void*> blocks;
  const auto ours = [&] { uploaded = cs::to_device(stream, rows); };
  const auto theirs = [&] {
    const auto upload = [&](const void* from, std::size_t bytes) {
      void* block = nullptr;
      cs::check(cudaMalloc(&block, bytes));
      cs::check(cudaMemcpy(block, from, bytes, cudaMemcpyHostToDevice));
      return block;
    };
    for (const std::vector<unsigned>& row : rows)
      blocks.push_back(upload(row.data(), row.size() * sizeof(unsigned)));
    blocks.push_back(
        upload(static_cast<const void*>(blocks.data()), blocks.size() * sizeof(void*)));
  };
  const auto free_all = [&](bool /*ours*/) {
    uploaded = {};
    for (void* block : std::exchange(blocks, {})) cs::check(cudaFree(block));
  };
  compare(stream,
          {"jagged_upload/10000_rows", "cudaMalloc and copy a row", "us", 0, clock::wall, 1, 7,
           ours, theirs, [&] { return ours(), cs::to_host(stream, uploaded) == rows; }, free_all});
  free_all(true);
}

constexpr cs::index64 heap_threads = 262'144;

// Writes both ends of the block, and reads them back.
__device__ void touch(volatile int* block, cs::index64 words, cs::device_span<int> seen) {
  const int id = cs::narrow<int>(cs::thread_index());
  block[0] = id;
  block[words - 1] = 1;
  seen[cs::thread_index()] = block[0] - id + block[words - 1];
}

__global__ void from_pool(cs::pool_ref pool, cs::index64 words, cs::device_span<int> seen) {
  pool.allocate<int>(words).match(
      [&](cs::device_span<int> block) { touch(block.data(), words, seen); }, [] {});
}

__global__ void from_malloc(cs::index64 words, cs::device_span<int> seen) {
  void* block = malloc(words * sizeof(int));
  if (block != nullptr) touch(static_cast<int*>(block), words, seen);
  free(block);
}

void heap_pool(cs::stream_ref stream, int bytes) {
  const cs::malloc_heap sizes_the_builtin_heap(stream, 1 << 30);
  cs::pool_heap pool(stream, heap_threads, bytes);
  cs::device_buffer<int> seen(stream, heap_threads);
  const cs::device_buffer<int> ones(stream, heap_threads, 1);
  const auto ours = [&] {
    cs::launch(stream, cs::cover(heap_threads), from_pool, pool, bytes / 4, seen);
  };
  const auto theirs = [&] {
    cs::launch(stream, cs::cover(heap_threads), from_malloc, bytes / 4, seen);
  };
  compare(stream, {"heap_pool/" + std::to_string(bytes) + "_B", "built-in malloc", "M/s",
                   heap_threads * 1e-6, clock::gpu, 1, 9, ours, theirs, [&] {
                     return produces(stream, ours, seen, ones)() &&
                            produces(stream, theirs, seen, ones)();
                   }});
}

const registered group([](cs::stream_ref stream) {
  if (wanted("jagged_upload/")) jagged_upload(stream);
  for (const int bytes : {64, 2048}) {
    if (wanted("heap_pool/")) heap_pool(stream, bytes);
  }
});

}  // namespace
}  // namespace bench::structures_cases
