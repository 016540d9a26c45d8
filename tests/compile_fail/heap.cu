// In-kernel allocation.
#include <cudasafe/graph/capture.hpp>
#include <cudasafe/heap/pool_heap.hpp>

namespace cs = cudasafe;

__global__ void mistakes(cs::pool_ref pool) {
#ifdef MISTAKE_ignored  // expect: the allocation is ignored
  pool.allocate<int>(4);
#else
  pool.allocate<int>(4).match([](cs::device_span<int> /*block*/) {}, [] {});
#endif

#ifdef MISTAKE_escapes  // expect: would outlive the temporary allocation
  pool.allocate<int>(4).match([](auto block) { return block; },
                              [] { return cs::device_span<int>{}; });
#else
  pool.allocate<int>(4).match([](auto block) { return block.size(); },
                              [] { return cs::index64{}; });
#endif

#ifdef MISTAKE_no_heap  // expect: a heap that the host sized
  const cs::pool_ref heap;
#else
  const cs::pool_ref heap = pool;
#endif

  auto block = heap.allocate<int>(4);
#ifdef MISTAKE_as_pointer  // expect: the allocation may have failed
  int* first = block;
#else
  int* first = block.or_trap().data();
#endif
  *first = 0;

#ifdef MISTAKE_double_free  // expect: an owner cannot be copied
  const auto again = block;
#else
  const auto again = std::move(block);
#endif

#ifdef MISTAKE_freed_at_once  // expect: a view of a temporary owner
  const cs::device_span<int> words = heap.allocate<int>(4).or_trap();
#else
  const cs::device_span<int> words = again.or_trap();
#endif
  words[0] = 0;
}

struct alignas(32) over_aligned {
  float value;
};
struct with_destructor {
  __device__ ~with_destructor() {}
};

__global__ void element_types(cs::pool_ref pool) {
#ifdef MISTAKE_over_aligned_block  // expect: heap blocks are aligned to 16 bytes
  const auto first = pool.allocate<over_aligned>(1);
#else
  const auto first = pool.allocate<float4>(2);
#endif

#ifdef MISTAKE_destructor  // expect: a heap block runs no destructors
  const auto second = pool.allocate<with_destructor>(1);
#else
  const auto second = pool.allocate<int>(1);
#endif

#ifdef MISTAKE_all_ignored  // expect: the allocations are ignored
  cs::all_of(first, second);
#else
  cs::all_of(first, second).match([](auto /*one*/, auto /*other*/) {}, [] {});
#endif
}

cs::heap_usage usage(const cs::pool_heap& pool, [[maybe_unused]] cs::stream_ref stream,
                     [[maybe_unused]] cs::recorder& rec) {
#ifdef MISTAKE_usage_under_capture  // expect: read the usage after the launch
  return pool.usage(rec);
#else
  return pool.usage(stream);
#endif
}
