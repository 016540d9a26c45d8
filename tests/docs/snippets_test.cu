// Code that the manual and the doc comments quote, where no example has it.
#include <cub/device/device_reduce.cuh>
#include <cudasafe/cudasafe.hpp>
#include <cudasafe/interop/cub/scratch.hpp>
#include <numeric>

#include "support/gpu.hpp"

namespace {

__global__ void reverse(cs::shared_span<double> staging, cs::device_span<double> values) {
  const cs::index64 last = values.size() - 1;
  for (const cs::index64 i : cs::block_stride(values.size())) staging[last - i] = values[i];
  __syncthreads();
  for (const cs::index64 i : cs::block_stride(values.size())) values[i] = staging[i];
}

__global__ void clear(cs::index_space<2> space, cs::device_mdspan<float, cs::dims<2>> out) {
  for (const auto [i, j] : cs::grid_stride(space)) out(i, j) = 0;
}

__global__ void keep_odd(cs::device_span<const int> in, cs::device_span<int> out,
                         cs::device_ptr<unsigned> count) {
  for (const cs::index64 i : cs::grid_stride(in.size())) {
    if (in[i] % 2 != 0) out[cs::index64{atomicAdd(count.get(), 1U)}] = in[i];
  }
}

}  // namespace

TEST_CASE("manual: shared memory") {
  const cs::stream stream;
  std::vector<double> values(10'000);
  std::iota(values.begin(), values.end(), 1.0);
  auto x = cs::to_device(stream, values);
  cs::launch(stream, {cs::blocks{1}, cs::threads{128}}, reverse, cs::shared<double>(x.size()), x);
  std::ranges::reverse(values);
  CHECK(cs::to_host(stream, x) == values);
}

TEST_CASE("manual: for_each and enqueue") {
  const cs::stream stream;
  cs::device_buffer<float> x(stream, 1000, -1);
  cs::for_each(
      stream, x.size(), [] __device__(cs::index64 i, cs::device_span<float> out) { out[i] = 0; },
      x);
  CHECK(all_equal(cs::to_host(stream, x), 0.0f));

  cs::device_buffer<char> bytes(stream, 1000, 1);
  cs::enqueue(
      stream,
      [](cudaStream_t on, void* to, std::size_t count) {
        return cudaMemsetAsync(to, 4, count, on);
      },
      bytes, bytes.size());
  CHECK(all_equal(cs::to_host(stream, bytes), char{4}));
}

TEST_CASE("manual: the default stream, as raw code spells it") {
  cs::device_buffer<int> x(cudaStreamLegacy, 1000, 1);
  cs::launch(0, cs::cover(x.size()), add<int>, x, 10);  // NOLINT(modernize-use-nullptr)
  cs::launch(nullptr, cs::cover(x.size()), add<int>, x, 100);
  CHECK(all_equal(cs::to_host(cudaStreamLegacy, x), 111));
}

TEST_CASE("manual: layouts") {
  const cs::stream stream;
  cs::device_mdarray<float, cs::dims<2>> matrix(stream, {2, 3});
  cs::copy(stream, std::vector<float>{1, 2, 3, 4, 5, 6}, matrix);
  cs::device_mdarray<float, cs::dims<2>> turned(stream, {matrix.extent(1), matrix.extent(0)});
  cs::copy(stream, cs::permute<1, 0>(matrix.view()), turned);
  CHECK(cs::to_host(stream, turned) == std::vector<float>{1, 4, 2, 5, 3, 6});

  cs::launch(stream, cs::cover(matrix.size()), clear, matrix.shape(), matrix);
  CHECK(all_equal(cs::to_host(stream, matrix), 0.0f));
}

TEST_CASE("manual: an atomic counter as a subscript") {
  const cs::stream stream;
  const auto in = cs::to_device(stream, {2, 7, 4, 7});
  cs::device_buffer<int> out(stream, 3, -1);
  cs::device_object<unsigned> count(stream, 0);
  cs::launch(stream, cs::cover(in.size()), keep_odd, in, out, count);
  CHECK(cs::to_host(stream, out) == std::vector{7, 7, -1});
}

TEST_CASE("manual: a graph by hand") {
  const cs::stream stream;
  cs::device_buffer<int> x(stream, 100, -1);
  cs::device_buffer<int> y(stream, 100, -1);
  cs::graph graph;
  const auto first = graph.add_fill({}, x, 1);
  const auto second = graph.add_kernel({first}, cs::cover(x.size()), add<int>, x, 10);
  cs::graph_exec exec = graph.instantiate();
  exec.launch(stream);

  exec.update_fill(first, y, 2);
  exec.update_kernel(second, cs::cover(y.size()), y, 20);
  exec.launch(stream);
  CHECK(all_equal(cs::to_host(stream, x), 11));
  CHECK(all_equal(cs::to_host(stream, y), 22));
}

TEST_CASE("manual: any CUB algorithm") {
  const cs::stream stream;
  const std::vector<int> values = random_vector<int>(5000);
  const auto x = cs::to_device(stream, values);
  cs::device_object<int> largest(stream, 0);
  cs::enqueue_with_scratch(
      stream,
      [](cudaStream_t on, void* scratch, std::size_t& bytes, const int* in, int* out,
         std::int64_t count) { return cub::DeviceReduce::Max(scratch, bytes, in, out, count, on); },
      x, largest, x.size());
  CHECK(cs::to_host(stream, largest) == std::ranges::max(values));
}
