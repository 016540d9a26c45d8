// Grid sizes, launch options and shared memory parameters.
#include <cooperative_groups.h>

#include "support/gpu.hpp"

namespace {

__global__ void count_visits(cs::device_span<int> visits, int width, int height, int depth) {
  for (const auto [x, y, z] : cs::grid_stride(width, height, depth))
    atomicAdd(&visits[(z * height + y) * width + x], 1);
  if (cs::thread_index(cs::axis::z) != 0) return;
  for (const auto [x, y] : cs::grid_stride(width, height * depth))
    atomicAdd(&visits[y * width + x], 10);
}

__global__ void record_last_thread(cs::device_ptr<long> last) {
  if (cs::thread_index() == cs::thread_count() - 1) *last = cs::thread_index();
}

struct alignas(1024) aligned {
  int value;
};

__global__ void reverse(cs::shared_span<char> odd, cs::shared_span<double> staging,
                        cs::shared_ref<aligned> extra, cs::device_span<double> values) {
  __shared__ int fixed[3];
  const cs::shared_span<int> viewed(fixed);
  for (const cs::index64 i : cs::block_stride(staging.size())) staging[i] = values[i];
  if (threadIdx.x < 3) odd[threadIdx.x] = 1;
  if (threadIdx.x == 0)
    viewed.subspan(1, 2)[1] = extra->value =
        static_cast<int>(__cvta_generic_to_shared(&*extra) % 1024) + 1;
  __syncthreads();
  for (const cs::index64 i : cs::block_stride(staging.size()))
    values[i] = staging[staging.size() - 1 - i] * fixed[2] * odd[2] * extra->value;
}

__global__ void __launch_bounds__(64) bounded() {}

__global__ void meet(cs::device_span<unsigned> counts) {
  if (threadIdx.x == 0) atomicAdd(&counts[0], 1);
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0 && counts[0] == gridDim.x) atomicAdd(&counts[1], 1);
}

__global__ void cluster_size([[maybe_unused]] cs::device_ptr<unsigned> size) {
#if __CUDA_ARCH__ >= 900
  atomicExch(size.get(), cooperative_groups::this_cluster().num_blocks());
#endif
}

// Sees the flag only if the next kernel starts while this one is still running.
__global__ void await_next(cs::device_span<int> flags) {
  cs::allow_next_kernel();
  for (const long long start = clock64();
       atomicAdd(&flags[0], 0) == 0 && clock64() - start < 1'000'000'000;) {
  }
  flags[1] = atomicAdd(&flags[0], 0);
}

__global__ void signal_previous(cs::device_span<int> flags) {
  atomicExch(&flags[0], 1);
  cs::wait_for_previous_kernel();
  flags[2] = flags[1];
}

bool hopper_or_later() { return cs::device::current().compute_capability() >= 90; }

}  // namespace

TEST_CASE("index ranges visit each position once, whatever the grid") {
  const cs::stream stream;
  for (const cs::config& grid : {cs::cover(37, 11, 5, cs::threads{32, 4, 2}), one_thread,
                                 cs::config{cs::blocks{2, 3, 9}, cs::threads{32, 2, 1}}}) {
    cs::device_buffer<int> visits(stream, 37 * 11 * 5, 0);
    cs::launch(stream, grid, count_visits, visits, 37, 11, 5);
    cs::launch(stream, grid, count_visits, visits, 0, 11, 5);
    CHECK(all_equal(cs::to_host(stream, visits), 11));
  }
}

TEST_CASE("a thread index does not wrap at 2^32" * UNSANITIZED) {
  const cs::stream stream;
  cs::device_object<long> last(stream, 0);
  cs::launch(stream, cs::cover((cs::index64{1} << 32) + 1, cs::threads{1024}), record_last_thread,
             last);
  CHECK(cs::to_host(stream, last) == (1L << 32) + 1023);
}

TEST_CASE("shared parameters are laid out, aligned, and opted in past 48 KiB") {
  const cs::stream stream;
  for (const int count : {5, 7000, 100}) {
    std::vector<double> values(count);
    for (int i = 0; i < count; ++i) values[i] = i;
    auto buffer = cs::to_device(stream, values);
    cs::launch(stream, {cs::blocks{1}, cs::threads{128}}, reverse, cs::shared<char>(3),
               cs::shared<double>(count), cs::shared<aligned>(), buffer);
    std::ranges::reverse(values);
    CHECK(cs::to_host(stream, buffer) == values);
  }
}

TEST_CASE("impossible shapes are refused before anything is enqueued") {
  const cs::stream stream;
  cs::device_buffer<double> values(stream, 1);
  const auto launch = [&](const cs::config& shape) { cs::launch(stream, shape, bounded); };
  const cs::threads warp{32};
  CHECK_REFUSED("x 1, y 65536, z 1", launch({cs::blocks{1, 65536}, warp}));
  CHECK_REFUSED("x 4294967297", launch({cs::blocks{(cs::index64{1} << 32) + 1}, warp}));
  CHECK_REFUSED("x -1", launch({cs::blocks{-1}, warp}));
  CHECK_REFUSED("x 0", launch({cs::blocks{1}, cs::threads{0}}));
  CHECK_REFUSED("x 1025", launch({cs::blocks{1}, cs::threads{1025}}));
  CHECK_REFUSED("limit 64", launch({cs::blocks{1}, cs::threads{32, 4}}));
  CHECK_REFUSED("dynamic bytes 1048576", launch({cs::blocks{1}, warp, cs::shared_bytes{1 << 20}}));
  CHECK_REFUSED("cooperative grid must fit", launch({cs::blocks{1 << 20}, warp, cs::cooperative}));
  CHECK_REFUSED("size -5", cs::cover(-5));
  CHECK_REFUSED("size -1", cs::launch(stream, one_thread, reverse, cs::shared<char>(-1),
                                      cs::shared<double>(1), cs::shared<aligned>(), values));
  CHECK_REFUSED(hopper_or_later() ? "cluster must divide" : "9.0",
                launch({cs::blocks{3}, warp, cs::cluster{2}}));
  launch({cs::blocks{1}, warp});
  stream.synchronize();
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("a cooperative grid from occupancy fills the device and synchronizes") {
  const cs::stream stream;
  cs::device_buffer<unsigned> counts(stream, 2, 0);
  cs::launch(stream, cs::occupy(cs::threads{128}).with(cs::cooperative), meet, counts);
  const std::vector<unsigned> result = cs::to_host(stream, counts);
  CHECK(result[0] >= cs::index64{stream.device().multiprocessors()});
  CHECK(result[1] == result[0]);
}

TEST_CASE("clusters have the size that was asked for") {
  if (!hopper_or_later()) return not_run("it needs sm_90");
  const cs::stream stream;
  cs::device_object<unsigned> size(stream, 0);
  cs::launch(stream, {cs::blocks{4, 2}, cs::threads{1}, cs::cluster{2, 2}}, cluster_size, size);
  CHECK(cs::to_host(stream, size) == 4);
  cs::launch(stream, cs::occupy(cs::threads{1}).with(cs::cluster{2}), cluster_size, size);
  CHECK(cs::to_host(stream, size) == 2);
}

TEST_CASE("tracking does not undo a dependent launch, on an owned or a foreign stream" *
          UNSANITIZED) {
  if (!hopper_or_later()) return not_run("it needs sm_90");
  const cs::stream owned;
  for (const cs::stream_ref stream : {cs::stream_ref(owned), cs::stream_ref(cudaStreamPerThread)}) {
    cs::device_buffer<int> flags(stream, 3, 0);
    cs::launch(stream, one_thread, await_next, flags);
    cs::launch(stream, one_thread.with(cs::dependent), signal_previous, flags);
    CHECK(all_equal(cs::to_host(stream, flags), 1));
  }
}
