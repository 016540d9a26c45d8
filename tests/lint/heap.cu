// Allocation in kernels, and views that outlive their block.
#include <cstdlib>
#include <cudasafe/heap.hpp>
#include <cudasafe/launch.hpp>
#include <new>

namespace cs = cudasafe;
using span = cs::device_span<float>;

__global__ void raw_allocations(cs::malloc_ref heap, span x) {
  void* bytes = malloc(64);                          // lint: kernel-malloc
  auto* numbers = new float[16];                     // lint: kernel-malloc
  const auto later = [] { return std::malloc(8); };  // lint: kernel-malloc
  const auto block = heap.allocate<float>(16);
  new (x.data()) float(1);
}

template <class T>
__device__ T* make(int count) {
  return static_cast<T*>(malloc(count * sizeof(T)));  // lint: kernel-malloc
}

__host__ __device__ int* on_either_side() {
  return new int;  // lint: kernel-malloc
}

constexpr int* at_compile_time() { return new int; }

void on_the_host(cs::stream_ref stream) {
  const auto allocate = [] { return malloc(8); };
  delete new int;
  cs::for_each(stream, 1, [] __device__(cs::index64) {
    free(malloc(8));  // lint: kernel-malloc
  });
}

__device__ span returns_view(cs::malloc_ref heap) {
  const auto block = heap.allocate<float>(16);
  return block.or_trap();  // lint: escaping-block
}

__device__ float* returns_pointer(cs::malloc_ref heap) {
  const auto block = heap.allocate<float>(16);
  const span all = block.or_trap();
  float* first = &all[0];
  return first + 1;  // lint: escaping-block
}

__device__ float& returns_reference(cs::malloc_ref heap) {
  const auto block = heap.allocate<float>(16);
  return block.or_trap()[0];  // lint: escaping-block
}

struct workspace {
  span cells;
};

__device__ workspace returns_struct(cs::malloc_ref heap) {
  const auto block = heap.allocate<float>(16);
  return {block.or_trap()};  // lint: escaping-block
}

__device__ span returns_match(cs::malloc_ref heap) {
  const auto block = heap.allocate<float>(16);
  return block.match([](span all) { return all; }, [] { return span{}; });  // lint: escaping-block
}

__device__ auto returns_allocation(cs::malloc_ref heap) {
  auto block = heap.allocate<float>(16);
  block.or_trap()[0] = 0;
  return block;
}

__device__ float returns_element(cs::malloc_ref heap) {
  const auto block = heap.allocate<float>(16);
  return block.or_trap()[0];
}

__device__ span views_callers_block(const cs::allocation<float, cs::malloc_ref>& block) {
  return block.or_trap();
}

__global__ void stores(cs::malloc_ref heap, cs::device_span<span> table, workspace work) {
  span kept;
  float* address = nullptr;
  const auto block = heap.allocate<float>(16);
  block.match([&](span all) { kept = all; }, [] {});                       // lint: escaping-block
  block.match([&](auto all) { address = all.data(); }, [] {});             // lint: escaping-block
  cs::all_of(block, block).match([&](span, span b) { kept = b; }, [] {});  // lint: escaping-block
  block.match([&](span all) { all = all.subspan(1); }, [] {});
  const auto keep = [&](span all) { kept = all; };  // lint: escaping-block
  block.match(keep, [] {});
  kept = block.or_trap();
  table[0] = block.or_trap();  // lint: escaping-block
  {
    const auto inner = heap.allocate<float>(16);
    work.cells = inner.or_trap();  // lint: escaping-block
    span part = inner.or_trap();
    part = part.subspan(1);
  }
}
