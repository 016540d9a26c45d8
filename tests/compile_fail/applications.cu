// Loaded kernels, foreign and shared memory, batches and the replay cache.
#include <cudasafe/allocator.hpp>
#include <cudasafe/graph.hpp>
#include <cudasafe/ipc.hpp>
#include <cudasafe/library.hpp>
#include <cudasafe/tuning.hpp>

namespace cs = cudasafe;

void load(cs::stream_ref stream, const cs::library& library, cs::device_buffer<float>& x) {
#ifdef MISTAKE_loaded_span  // expect: a loaded kernel takes pointers and numbers
  const auto scale = library.kernel<void(cs::device_span<float>, float)>("scale");
#else
  const auto scale = library.kernel<void(float*, float)>("scale");
#endif

#ifdef MISTAKE_loaded_result  // expect: a kernel's signature returns void
  const auto clear = library.kernel<int(float*)>("clear");
#else
  const auto clear = library.kernel<void(float*)>("clear");
#endif

#ifdef MISTAKE_loaded_argument  // expect: the argument would narrow
  cs::launch(stream, cs::cover(1), scale, x, 2.0);
#else
  cs::launch(stream, cs::cover(1), scale, x, 2.0f);
#endif
}

void share(cs::stream_ref stream, std::vector<float>& values, cs::device_buffer<float>& x,
           cs::ipc_buffer<float>& shared, cs::copy_batch& batch, cs::replay_cache& cache,
           float rate) {
#ifdef MISTAKE_register_lvalue  // expect: registered memory must outlive the GPU's work
  const auto pinned = cs::register_host(values);
#else
  const auto pinned = cs::register_host(std::move(values));
#endif

  std::vector<float> more(8);
  float* const first = more.data();
#ifdef MISTAKE_copied_keep_alive  // expect: a copy of a container keeps other memory alive
  const auto kept = cs::register_host(first, 8, more);
#else
  const auto kept = cs::register_host(first, 8, std::move(more));
#endif

#ifdef MISTAKE_export_ordinary  // expect: only an ipc_buffer can be exported
  cs::export_buffer(stream, 3, x);
#else
  cs::export_buffer(stream, 3, shared);
#endif

#ifdef MISTAKE_batch_pageable  // expect: a batch cannot wait for ordinary host memory
  batch.add(values, x);
#else
  batch.add(pinned, x);
#endif

#ifdef MISTAKE_replay_capture  // expect: the cache cannot see what a lambda captures
  cache.run(stream, [&](cs::stream_ref on) { cs::fill(on, x, rate); });
#else
  cache.run(
      stream, [](cs::stream_ref on, auto& y, float value) { cs::fill(on, y, value); }, x, rate);
#endif
}

template <class Size>
struct stream_first {
  void* allocate(cudaStream_t, Size, Size);
  void deallocate(cudaStream_t, void*, std::size_t, std::size_t);
};

template <class Size>
struct stream_last {
  void* allocate_async(std::size_t, std::size_t, cudaStream_t);
  void deallocate_async(void*, Size, std::size_t, cudaStream_t);
};

template <class Size>
struct caching {
  std::unique_ptr<char> allocate_owned(cudaStream_t, Size);
};

struct generic {
  void* allocate(auto, auto, int);
  void deallocate(auto, auto, auto, int);
};

void choose_allocators() {
#ifdef MISTAKE_resource_int  // expect: a memory resource must take its sizes in 64 bits
  const cs::memory_resource first(stream_first<int>{});
#else
  const cs::memory_resource first(stream_first<std::int64_t>{});
#endif

#ifdef MISTAKE_resource_free  // expect: a memory resource must take its sizes in 64 bits
  const cs::memory_resource last(std::make_shared<stream_last<unsigned>>());
#else
  const cs::memory_resource last(std::make_shared<stream_last<std::size_t>>());
#endif

#ifdef MISTAKE_resource_owned  // expect: a memory resource must take its sizes in 64 bits
  const cs::memory_resource owned(caching<const int&>{});
#else
  const cs::memory_resource owned(caching<cs::index64>{});
#endif

  const cs::memory_resource any_size(generic{});
}
