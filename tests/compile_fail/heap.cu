// In-kernel allocation.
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
