// Shows in-kernel allocation, where failure has to be handled. 67 million threads each allocate two
// 2 KiB blocks from CUDA's built-in heap: once with room for every resident thread, and once with
// far too little. The first run takes about half a minute.
#include <cudasafe/heap.hpp>
#include <cudasafe/memory.hpp>

#include "requirements.hpp"

namespace cs = cudasafe;

struct tally {
  unsigned long long served;
  unsigned long long refused;
  unsigned long long corrupted;
};

__global__ void use_two_blocks(cs::malloc_ref heap, cs::device_ptr<tally> total) {
  const int id =
      cs::narrow<int>(cs::thread_index(cs::axis::y) * cs::thread_count() + cs::thread_index());
  const auto first = heap.allocate<int4>(128);
  const auto second = heap.allocate<int4>(128);
  cs::all_of(first, second)
      .match(
          [&](cs::device_span<int4> a, cs::device_span<int4> b) {
            for (int4& word : a) word = {id, id, id, id};
            for (int4& word : b) word = {~id, ~id, ~id, ~id};
            __threadfence();  // so that the words are really read back
            bool intact = true;
            for (cs::index64 i = 0; i < a.size(); ++i)
              intact = intact && a[i].x == id && b[i].w == ~id;
            atomicAdd(intact ? &total->served : &total->corrupted, 1ULL);
          },
          [&] { atomicAdd(&total->refused, 1ULL); });
}

bool run(cs::stream_ref stream, cs::index64 heap_bytes, cs::index64 side, bool ample) {
  cs::malloc_heap heap(stream, heap_bytes);
  cs::device_object<tally> total(stream, tally{});
  cs::launch(stream, {cs::blocks{side, side}, cs::threads{256}}, use_two_blocks, heap, total);

  const tally threads = cs::to_host(stream, total);
  const cs::heap_usage usage = heap.usage(stream);
  std::printf("heap of %ld MiB: %llu threads served, %llu refused, %ld failed requests\n",
              (heap_bytes >> 20).value(), threads.served, threads.refused, usage.failures.value());
  const bool counted = threads.refused <= usage.failures && usage.failures <= 2 * threads.refused;
  return counted && threads.served + threads.refused == side * side * 256 &&
         usage.blocks_in_use == 0 && (usage.failures == 0) == ample;
}

// The grid is 512 by 512 blocks, unless a command-line argument gives another side length.
int main(int argc, char** argv) {
  require_gpu({.free_mib = 3500});
  const cs::index64 side = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 512;
  const cs::stream stream;
  // The built-in heap cannot grow once it has been used, so the larger one goes first.
  const bool right =
      run(stream, cs::index64{2} << 30, side, true) && run(stream, 1 << 20, side, false);
  return verdict(right, "every failure was counted, and no block was corrupted or leaked");
}
