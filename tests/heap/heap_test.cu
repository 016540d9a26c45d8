// In-kernel allocation from each kind of heap, under contention and at exhaustion.
#include <cudasafe/graph.hpp>
#include <cudasafe/heap.hpp>
#include <optional>

#include "support/gpu.hpp"

namespace {

using cs::index64;

struct tally {
  unsigned long long served;
  unsigned long long refused;
  unsigned long long corrupted;
};

__device__ unsigned pattern(index64 thread, index64 i) {
  return static_cast<unsigned>((thread * 2654435761U + i).value());
}

__device__ void write_pattern(cs::device_span<unsigned> block, index64 thread) {
  for (index64 i = 0; i < block.size(); ++i) block[i] = pattern(thread, i);
}

__device__ void verify_pattern(cs::device_span<unsigned> block, index64 thread, tally& total) {
  __threadfence();
  bool intact = true;
  for (index64 i = 0; i < block.size(); ++i)
    intact = intact && __ldcg(&block[i]) == pattern(thread, i);
  atomicAdd(intact ? &total.served : &total.corrupted, 1ULL);
}

// All threads allocate at once, so a request can fit when it starts and still lose the race.
__global__ void race_for(cs::arena_ref arena, index64 bytes, cs::device_ptr<tally> total) {
  arena.allocate<char>(bytes).match([&](cs::device_span<char>) { atomicAdd(&total->served, 1ULL); },
                                    [&] { atomicAdd(&total->refused, 1ULL); });
}

// The threads of a warp diverge: they allocate different numbers and sizes of blocks, and keep them
// for different times.
template <class Heap>
__global__ void churn(Heap heap, cs::device_ptr<tally> total) {
  const index64 thread = cs::thread_index();
  const auto use = [&](index64 words, unsigned hold) {
    heap.template allocate<unsigned>(words).match(
        [&](cs::device_span<unsigned> block) {
          write_pattern(block, thread);
          __nanosleep(hold);
          verify_pattern(block, thread, *total);
        },
        [&] { atomicAdd(&total->refused, 1ULL); });
  };
  if (thread % 3 == 0) {
    use(16, 0);
    use(1 + thread % 13, 200);
  } else {
    use(1 + thread % 16, pattern(thread, 0) % 1000);
  }
}

template <class Heap>
__global__ void fill_shelf(Heap heap, cs::shelf_ref<unsigned, Heap> shelf) {
  for (const index64 place : cs::grid_stride(shelf.size())) {
    cs::allocation<unsigned, Heap> block = heap.template allocate<unsigned>(16);
    block.match([&](cs::device_span<unsigned> words) { write_pattern(words, place); }, [] {});
    shelf.put(place, std::move(block));
  }
}

template <class Heap>
__global__ void empty_shelf(cs::shelf_ref<unsigned, Heap> shelf, cs::device_ptr<tally> total) {
  for (const index64 place : cs::grid_stride(shelf.size())) {
    shelf.take(place).match(
        [&](cs::device_span<unsigned> words) { verify_pattern(words, place, *total); },
        [&] { atomicAdd(&total->refused, 1ULL); });
  }
}

template <class Heap>
__global__ void allocate_doubles(Heap heap, index64 count, cs::device_ptr<long> size) {
  *size = heap.template allocate<double>(count).match(
      [](cs::device_span<double> block) { return block.size(); }, [] { return index64{-1}; });
}

__global__ void allocate_with_retries(cs::pool_ref pool, cs::device_ptr<tally> total) {
  const auto use = [&](cs::device_span<unsigned> block) {
    write_pattern(block, cs::thread_index());
    verify_pattern(block, cs::thread_index(), *total);
    return true;
  };
  while (!pool.allocate<unsigned>(4).match(use, [] { return false; })) __nanosleep(20'000);
}

// Returns a heap with room for `count` blocks of 64 bytes.
template <class Heap>
Heap heap_for(cs::stream_ref stream, index64 count) {
  // The built-in heap must reach its largest size before any test uses it.
  static const cs::malloc_heap largest(stream, 512 << 20);
  if constexpr (std::is_same_v<Heap, cs::pool_heap>) {
    return {stream, count, 64};
  } else {
    return {stream, count * 64};
  }
}

template <class Heap>
void stress(index64 threads) {
  using handle = Heap::view_type;
  const cs::stream stream;
  const index64 requests = threads + cs::ceil_div(threads, 3);
  for (const index64 room : {requests, threads / 100 + 1, index64{1}}) {
    Heap heap = heap_for<Heap>(stream, room);
    cs::device_object<tally> total(stream, {});
    cs::launch(stream, cs::cover(threads), churn<handle>, heap, total);
    const tally result = cs::to_host(stream, total);
    const cs::heap_usage usage = heap.usage(stream);
    CAPTURE(room);
    CHECK(result.corrupted == 0);
    CHECK(result.served + result.refused == requests);
    CHECK(result.served > 0);
    CHECK((result.refused == 0) == (room == requests));
    CHECK(usage.failures == result.refused);
    CHECK(usage.blocks_in_use == 0);
    CHECK(usage.capacity == room * 64);
  }
}

// Every block is held at once, so the counts are exact.
template <class Heap>
void exhaust(index64 threads) {
  using handle = Heap::view_type;
  const cs::stream stream;
  for (const index64 room : {threads, threads - 37}) {
    Heap heap = heap_for<Heap>(stream, room);
    cs::block_shelf<unsigned, handle> shelf(stream, heap, threads);
    cs::device_object<tally> total(stream, {});
    cs::launch(stream, cs::cover(threads), fill_shelf<handle>, heap, shelf);
    CHECK(heap.usage(stream).blocks_in_use == room);
    cs::launch(stream, cs::cover(threads), empty_shelf<handle>, shelf, total);
    const tally result = cs::to_host(stream, total);
    CHECK(result.served == room);
    CHECK(result.refused == threads - room);
    CHECK(heap.usage(stream).blocks_in_use == 0);
  }
}

}  // namespace

#define EVERY_HEAP cs::malloc_heap, cs::arena_heap, cs::pool_heap

TEST_CASE_TEMPLATE("a million divergent threads, below, at and past exhaustion" * UNSANITIZED, Heap,
                   EVERY_HEAP) {
  stress<Heap>(1 << 20);
  exhaust<Heap>(1 << 20);
}

TEST_CASE_TEMPLATE("divergent threads exhaust a heap, at a size that compute-sanitizer can run",
                   Heap, EVERY_HEAP) {
  stress<Heap>(2048);
  exhaust<Heap>(2048);
}

TEST_CASE_TEMPLATE("negative, huge and zero counts fail or succeed cleanly", Heap, EVERY_HEAP) {
  const cs::stream stream;
  Heap heap = heap_for<Heap>(stream, 1);
  cs::device_object<long> size(stream, 0);
  const auto granted = [&](index64 count) {
    cs::launch(stream, one_thread, allocate_doubles<typename Heap::view_type>, heap, count, size);
    return cs::to_host(stream, size);
  };
  CHECK(granted(-1) == -1);
  CHECK(granted((index64{1} << 61) + 1) == -1);  // times 8 bytes, this wraps to 8
  CHECK(granted(9) == -1);
  CHECK(granted(0) == 0);
  CHECK(granted(8) == 8);
  CHECK(heap.usage(stream).failures == 3);
}

TEST_CASE_TEMPLATE("a shelf frees what it overwrites, and what is left when it is destroyed", Heap,
                   cs::malloc_heap, cs::pool_heap) {
  using handle = Heap::view_type;
  const cs::stream stream;
  Heap heap = heap_for<Heap>(stream, 200);
  {
    cs::block_shelf<unsigned, handle> shelf(stream, heap, 100);
    for (int i = 0; i < 3; ++i) cs::launch(stream, cs::cover(100), fill_shelf<handle>, heap, shelf);
    CHECK(heap.usage(stream).blocks_in_use == 100);
  }
  CHECK(heap.usage(stream).blocks_in_use == 0);
  CHECK(heap.usage(stream).failures == 0);
}

TEST_CASE("threads that retry on a full pool all succeed eventually" * UNSANITIZED) {
  const cs::stream stream;
  cs::pool_heap pool(stream, 1000, 16);
  cs::device_object<tally> total(stream, {});
  cs::launch(stream, cs::cover(1 << 16), allocate_with_retries, pool, total);
  CHECK(cs::to_host(stream, total).served == 1 << 16);
}

TEST_CASE("a reset empties an arena, and its shelves") {
  const cs::stream stream;
  cs::arena_heap arena(stream, 100 * 64);
  cs::block_shelf<unsigned, cs::arena_ref> shelf(stream, arena, 100);
  cs::device_object<tally> total(stream, {});
  cs::launch(stream, cs::cover(100), fill_shelf<cs::arena_ref>, arena, shelf);
  arena.reset(stream);
  cs::launch(stream, cs::cover(100), empty_shelf<cs::arena_ref>, shelf, total);
  CHECK(cs::to_host(stream, total).refused == 100);
  CHECK(arena.usage(stream).blocks_in_use == 0);
}

TEST_CASE("arenas and pools work in graphs, which keep them alive") {
  const cs::stream stream;
  cs::device_object<tally> total(stream, {});
  const cs::graph_exec exec = [&] {
    cs::arena_heap arena(stream, 400 * 64);
    cs::pool_heap pool(stream, 400, 64);
    return cs::capture(stream,
                       [&](cs::recorder& rec) {
                         arena.reset(rec);
                         cs::launch(rec, cs::cover(256), churn<cs::arena_ref>, arena, total);
                         cs::launch(rec, cs::cover(256), churn<cs::pool_ref>, pool, total);
                       })
        .instantiate();
  }();
  const cs::device_buffer<int> intruder(stream, 20'000, -1);
  for (int i = 0; i < 5; ++i) exec.launch(stream);
  CHECK(cs::to_host(stream, total).served == 5 * 2 * (256 + 86));
}

TEST_CASE("bad heaps are refused" * UNSANITIZED) {
  const cs::stream stream;
  stress<cs::malloc_heap>(256);
  CHECK_REFUSED("cannot grow once a kernel has used it", cs::malloc_heap(stream, 1 << 30));
  CHECK_REFUSED("size -1", cs::arena_heap(stream, -1));
  CHECK_REFUSED("block bytes 0", cs::pool_heap(stream, 1, 0));
  CHECK_REFUSED("overflows", cs::pool_heap(stream, 1 << 30, index64{1} << 40));
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("failed requests do not use up an arena's space") {
  const cs::stream stream;
  cs::arena_heap arena(stream, 1600);
  cs::device_object<tally> total(stream, {});
  cs::launch(stream, cs::cover(4096), race_for, arena, 960, total);
  CHECK(cs::to_host(stream, total).served == 1);
  cs::launch(stream, cs::cover(4096), race_for, arena, 16, total);
  CHECK(cs::to_host(stream, total).served == 1 + 640 / 16);
}

// The built-in heap cannot shrink again, so CTest runs this in a process of its own.
TEST_CASE("huge heap: a malloc_heap reports no more than CUDA granted" * doctest::skip()) {
  const cs::stream stream;
  const index64 asked = stream.device().free_memory() / 2;
  const cs::malloc_heap heap(stream, asked);
  std::size_t granted = 0;
  cs::check(cudaDeviceGetLimit(&granted, cudaLimitMallocHeapSize));
  CHECK(heap.usage(stream).capacity == cs::min(asked, granted));
}
