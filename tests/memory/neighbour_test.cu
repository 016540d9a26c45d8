// The library must not disturb other code in the process: that code's allocations still succeed,
// and its threads keep running.
#include <atomic>
#include <optional>
#include <thread>

#include "support/gpu.hpp"

namespace {

constexpr std::size_t gibibyte = std::size_t{1} << 30;

__global__ void touch(char* value) { *value = 1; }

}  // namespace

TEST_CASE("cudaMalloc gets a destroyed buffer's memory with no further call" * UNSANITIZED) {
  const cs::stream owned;
  const cs::stream second;
  cudaStream_t foreign = nullptr;
  cs::check(cudaStreamCreateWithFlags(&foreign, cudaStreamNonBlocking));
  cs::launch(owned, one_thread, touch, cs::device_buffer<char>(owned, 1));
  cs::trim_device_pool(owned.device());
  const std::size_t most = owned.device().free_memory() / 3 * 2 / gibibyte * gibibyte;
  const auto use_and_destroy = [&](std::initializer_list<cs::stream_ref> streams) {
    cs::device_buffer<char> buffer(*streams.begin(), most);
    stall held(*streams.begin());
    cs::index64 own = 0;
    for (const cs::stream_ref stream : streams)
      cs::launch(stream, one_thread, touch, buffer.subspan(own++, 1));
    buffer = {};
    held.release();
  };
  for (const auto streams : {std::initializer_list<cs::stream_ref>{owned},
                             {foreign},
                             {owned, second},
                             {foreign, owned}}) {
    use_and_destroy(streams);
    cs::check(cudaDeviceSynchronize());
    CHECK(cuda_malloc_gets(most));

    use_and_destroy(streams);
    for (const cs::stream_ref stream : streams) stream.synchronize();
    CHECK(cuda_malloc_gets(most));

    use_and_destroy(streams);
    usleep(200'000);
    CHECK(cuda_malloc_gets(most));
  }
  {
    const cs::device_buffer<char> idle(owned, most);
    owned.synchronize();
  }
  CHECK(cuda_malloc_gets(most));
  cs::check(cudaStreamDestroy(foreign));
  cs::trim_device_pool(owned.device());
}

TEST_CASE("a free behind a full queue holds up no other thread" * UNSANITIZED) {
  if (CUDASAFE_SANITIZE) return not_run("with the sanitizer, the other thread is held up");
  const cs::stream crowded;
  const cs::stream other;
  std::optional<cs::device_buffer<char>> victim(std::in_place, crowded, 1);
  cs::device_buffer<char> unrelated(other, 1, 0);
  cs::launch(other, one_thread, touch, unrelated);
  other.synchronize();
  stall held(crowded);
  cs::launch(crowded, one_thread, touch, *victim);
  std::atomic<bool> filled = false;
  const std::jthread filler([&] {
    for (int i = 0; i < 5000; ++i)
      cs::launch(crowded, one_thread, add<>, cs::device_span<int>(), 0);
    filled = true;
  });
  usleep(100'000);
  const std::jthread destroyer([&] { victim.reset(); });
  usleep(100'000);
  cs::launch(other, one_thread, touch, unrelated);
  other.synchronize();
  CHECK_FALSE(filled);
  held.release();
}

TEST_CASE("memory from a captured cudaMallocAsync can be borrowed" * UNSANITIZED) {
  const cs::stream stream;
  cs::device_buffer<int> result(stream, 1024, -1);
  int* freed = nullptr;
  cs::check(cudaMalloc(&freed, 64 << 20));
  cs::check(cudaFree(freed));
  std::vector<int> on_host(1024);

  cs::check(cudaStreamBeginCapture(stream.native(), cudaStreamCaptureModeGlobal));
  int* memory = nullptr;
  cs::check(cudaMallocAsync(&memory, 1024 * sizeof(int), stream.native()));
  const cs::device_span<int> view = cs::borrow(memory, 1024);
  cs::fill(stream, view, 3);
  cs::launch(stream, cs::cover(1024), add<>, cs::borrow(memory + 24, 1000), 0);
  cs::copy(stream, view, result);
  CHECK_REFUSED("not device memory", cs::borrow(memory, cs::index64{1} << 30));
  CHECK_REFUSED("not device memory", cs::borrow(freed, 1));
  CHECK_REFUSED("not device memory", cs::borrow(on_host.data(), 1));
  cs::check(cudaFreeAsync(memory, stream.native()));
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  cs::check(cudaStreamEndCapture(stream.native(), &graph));
  cs::check(cudaGraphInstantiate(&exec, graph));
  cs::check(cudaGraphLaunch(exec, stream.native()));
  CHECK(all_equal(cs::to_host(stream, result), 3));
  cs::check(cudaGraphExecDestroy(exec));
  cs::check(cudaGraphDestroy(graph));
  const cs::index64 with_result = bytes_in_use();
  result = {};
  CHECK(eventually([&] { return bytes_in_use() < with_result; }));
}

TEST_CASE("raw work on the stream that allocated a buffer comes before its free" * UNSANITIZED) {
  const cs::stream stream;
  const cs::stream other;
  constexpr cs::index64 elements = 16 << 20;
  cs::device_buffer<int> result(stream, 1, 0);
  cs::device_buffer<int> large(stream, elements, 7);
  stream.synchronize();
  stall held(stream);
  cs::check(cudaMemcpyAsync(cs::unsafe::raw_pointer(result), cs::unsafe::raw_pointer(large),
                            sizeof(int), cudaMemcpyDefault, stream.native()));
  large = {};
  const cs::device_buffer<int> intruder(other, elements, -1);
  other.synchronize();
  held.release();
  CHECK(cs::to_host(stream, result)[0] == 7);
}
