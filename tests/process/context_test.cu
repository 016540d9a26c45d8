// Driver contexts that the caller created, including green contexts.
#include <cooperative_groups.h>
#include <cuda.h>

#include <cudasafe/graph.hpp>
#include <thread>

#include "support/gpu.hpp"

// Calls a driver function. It is looked up at run time, so that the test starts without a driver.
#define DRIVER(name, version, ...) \
  cs::check(cs::detail::driver_function<decltype(name)>(#name, {}, version)(__VA_ARGS__))

namespace {

CUcontext current() {
  CUcontext context = nullptr;
  DRIVER(cuCtxGetCurrent, 12000, &context);
  return context;
}

CUgreenCtx green_context(unsigned multiprocessors) {
  CUdevResource all;
  CUdevResource part;
  unsigned groups = 1;
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  DRIVER(cuDeviceGetDevResource, 12040, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
  DRIVER(cuDevSmResourceSplitByCount, 12040, &part, &groups, &all, nullptr, 0, multiprocessors);
  DRIVER(cuDevResourceGenerateDesc, 12040, &description, &part, 1);
  DRIVER(cuGreenCtxCreate, 12040, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  return green;
}

__global__ void note_multiprocessor(cs::device_span<int> seen) {
  unsigned number = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(number));
  atomicExch(&seen[cs::index64{number}], 1);
  __nanosleep(20'000);
}

__global__ void count_blocks(cs::device_span<int> count) {
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) atomicAdd(&count[0], 1);
}

long multiprocessors_used(cs::stream_ref stream) {
  cs::device_buffer<int> seen(stream, 256, 0);
  cs::launch(stream, {cs::blocks{2048}, cs::threads{1024}}, note_multiprocessor, seen);
  return std::ranges::count(cs::to_host(stream, seen), 1);
}

int occupying_blocks(cs::stream_ref stream, const cs::config& shape) {
  cs::device_buffer<int> count(stream, 1, 0);
  cs::launch(stream, shape.with(cs::cooperative), count_blocks, count);
  return cs::to_host(stream, count)[0];
}

}  // namespace

TEST_CASE("a green context stays current, and its multiprocessors are the ones used" *
          UNSANITIZED) {
  const cs::stream whole;
  const int all = whole.device().multiprocessors();
  CUgreenCtx green = green_context(16);
  CUcontext context = nullptr;
  DRIVER(cuCtxFromGreenCtx, 12040, &context, green);
  std::jthread([&] {
    DRIVER(cuCtxSetCurrent, 12000, context);
    CHECK(multiprocessors_used(cudaStream_t{}) == 16);
    CHECK(multiprocessors_used(cs::stream()) == 16);
    CHECK(multiprocessors_used(whole) == all);
    CHECK(current() == context);
  }).join();

  CUstream stream = nullptr;
  DRIVER(cuGreenCtxStreamCreate, 12050, &stream, green, CU_STREAM_NON_BLOCKING, 0);
  CUcontext before = current();
  CHECK(multiprocessors_used(stream) == 16);
  CHECK(occupying_blocks(stream, cs::occupy()) * all == occupying_blocks(whole, cs::occupy()) * 16);
  if (whole.device().compute_capability() >= 90) {
    CHECK(occupying_blocks(stream, cs::occupy().with(cs::cluster{2})) <=
          occupying_blocks(stream, cs::occupy()));
  }
  whole.wait(stream);
  cs::event point;
  cs::stream_ref(stream).record(point);
  point.synchronize();
  CHECK(current() == before);

  const std::size_t most = whole.device().free_memory() / 3 * 2;
  cs::fill(stream, cs::device_buffer<char>(stream, most), 1);
  CHECK(eventually([&] { return cuda_malloc_gets(most); }));
  cs::check(cudaStreamDestroy(stream));
  DRIVER(cuGreenCtxDestroy, 12040, green);
  cs::trim_device_pool(whole.device());
}

TEST_CASE("the caller's own context is used, and can be destroyed straight afterwards" *
          UNSANITIZED) {
  const cs::stream primary;
  cs::device_buffer<int> shared(primary, 100, 0);
  CUcontext before = current();
  for (int round = 1; round <= 2; ++round) {
    CUcontext own = nullptr;
    DRIVER(cuCtxCreate, 13000, &own, nullptr, 0, 0);
    {
      const cs::stream stream;
      cs::pinned_buffer<int> result(100, -1);
      cs::device_buffer<int> temporary(cudaStream_t{}, 100, round);
      const cs::graph graph = cs::capture(stream, [&](cs::recorder& rec) {
        cs::launch(rec, cs::cover(100), add<>, temporary, 1);
        cs::launch(rec.fork(), cs::cover(100), add<>, shared, 1);
        cs::copy(rec, temporary, result);
      });
      graph.instantiate().launch(stream);
      CHECK(all_equal(result.on_host(), round + 1));
      primary.wait(stream);
      CHECK(all_equal(cs::to_host(primary, shared), round));
      CHECK(current() == own);
    }
    DRIVER(cuCtxDestroy, 12000, own);
    DRIVER(cuCtxSetCurrent, 12000, before);
  }
  cs::pinned_buffer<int> result(100, -1);
  cs::copy(primary, shared, result);
  CHECK(all_equal(result.on_host(), 2));
  shared = {};
  cs::trim_host_pool();
  CHECK(bytes_in_use() == 0);
}
