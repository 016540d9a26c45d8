// Shared arrays, atomic views, and what a kernel's signature asks of its launch.
#include <cudasafe/kernel.hpp>

namespace cs = cudasafe;

__global__ void phases(cs::shared_array<float, 64> tile, cs::atomic_span<float> totals) {
  [[maybe_unused]] const float neighbor = tile[63 - threadIdx.x];
  tile.write([&](auto slots) {
#ifdef MISTAKE_read_in_phase  // expect: other threads are still writing the shared array
    slots[threadIdx.x] = slots[63 - threadIdx.x];
#else
    slots[threadIdx.x] = neighbor;
#endif
  });

#ifdef MISTAKE_add_in_phase  // expect: other threads are still writing the shared array
  tile.write([&](auto slots) { slots[0] += 1; });
#else
  tile.accumulate([&](auto slots) { slots[0] += 1; });
#endif

#ifdef MISTAKE_split_update  // expect: are not one atomic step
  totals[0] = totals[0].load() + tile[0];
#else
  totals[0] += tile[0];
#endif
}

#ifdef MISTAKE_block_size  // expect: a block has 1 to 1024 threads
__global__ void square(cs::block_of<64, 64> /*block*/) {}
#else
__global__ void square(cs::block_of<32, 32> /*block*/) {}
#endif

using values = cs::device_span<float>;
__global__ void half_guarded(cs::pending<values> /*in*/, values /*out*/) {}
__global__ void guarded(cs::pending<values> /*in*/, cs::pending<values> /*out*/) {}

void start(cs::stream_ref stream, values x) {
#ifdef MISTAKE_unguarded_view  // expect: all its views must be pending
  cs::launch(stream, cs::cover(1), half_guarded, x, x);
#else
  cs::launch(stream, cs::cover(1), guarded, x, x);
#endif
}
