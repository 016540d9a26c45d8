// Parameters that state what a kernel needs of its launch, and ranges over all of a grid's threads.
#include <cudasafe/graph.hpp>
#include <cudasafe/kernel.hpp>

#include "support/gpu.hpp"

namespace {

__global__ void store_shape(cs::device_span32<unsigned> out, cs::block_of<16, 4> block) {
  if (blockIdx.x != 0 || block.thread_rank() != 0) return;
  out[0] = gridDim.x;
  out[1] = blockDim.x;
  out[2] = blockDim.y;
}

__global__ void visit(cs::atomic_span<int> visits) {
  for (const cs::index64 i : cs::flat_grid_stride(visits.size())) ++visits[i];
}

__global__ void reverse_in_place(cs::cooperative_grid grid, cs::device_span<int> values) {
  const cs::index64 i = cs::thread_index();
  const int mirrored = values[values.size() - 1 - i];
  if (blockIdx.x % 2 == 0) __nanosleep(20'000);
  const int again = values[values.size() - 1 - i];
  grid.sync();
  values[i] = mirrored == again ? mirrored : 0;
}

__global__ void increment_slowly(cs::device_span<int> values) {
  cs::allow_next_kernel();
  __nanosleep(200'000);
  for (const cs::index64 i : cs::grid_stride(values.size())) ++values[i];
}

__global__ void double_after(cs::pending<cs::device_span<int>> input) {
  const cs::device_span<int> values = input.wait();
  for (const cs::index64 i : cs::grid_stride(values.size())) values[i] *= 2;
}

}  // namespace

TEST_CASE("the launch supplies the block size that a kernel names, or checks it") {
  const cs::stream stream;
  cs::device_buffer<unsigned> out(stream, 3, 0U);
  const auto shape_from = [&](const cs::config& config) {
    cs::launch(stream, config, store_shape, out);
    return cs::to_host(stream, out);
  };
  CHECK(shape_from(cs::blocks{5}) == std::vector{5U, 16U, 4U});
  CHECK(shape_from(cs::cover(129)) == std::vector{3U, 16U, 4U});
  CHECK(shape_from({cs::blocks{2}, cs::threads{16, 4}}) == std::vector{2U, 16U, 4U});
  CHECK(shape_from(cs::occupy())[2] == 4);
  CHECK_REFUSED("needed x 16", shape_from({cs::blocks{2}, cs::threads{64}}));
  CHECK_REFUSED("is not the kernel's block_of", shape_from(cs::cover(129, cs::threads{256})));
  cs::device_buffer<int> visits(stream, 1);
  CHECK_REFUSED("the config needs threads", cs::launch(stream, cs::blocks{1}, visit, visits));

  cs::graph graph;
  const auto node = graph.add_kernel({}, cs::blocks{7}, store_shape, out);
  cs::graph_exec exec = graph.instantiate();
  exec.update_kernel(node, cs::cover(640), out);
  exec.launch(stream);
  CHECK(cs::to_host(stream, out) == std::vector{10U, 16U, 4U});
}

TEST_CASE("flat_grid_stride visits each index once in any grid") {
  const cs::stream stream;
  cs::device_buffer<int> visits(stream, 100'003, 0);
  cs::launch(stream, {cs::blocks{4}, cs::threads{16, 16}}, visit, visits);
  cs::launch(stream, {cs::blocks{3, 5, 2}, cs::threads{7, 3, 5}}, visit, visits);
  CHECK(all_equal(cs::to_host(stream, visits), 2));
}

TEST_CASE("a cooperative_grid parameter makes the launch cooperative") {
  const cs::stream stream;
  std::vector<int> expected = random_vector<int>(cs::index64{8} * 256);
  auto values = cs::to_device(stream, expected);
  cs::launch(stream, cs::cover(values.size()), reverse_in_place, values);
  std::ranges::reverse(expected);
  CHECK(cs::to_host(stream, values) == expected);
  CHECK_REFUSED("a cooperative grid must fit",
                cs::launch(stream, cs::cover(1 << 28), reverse_in_place, values));
}

TEST_CASE("a pending view sees all of the previous kernel's writes") {
  const cs::stream stream;
  cs::device_buffer<int> values(stream, 1000, 0);
  const auto step = [&](cs::stream_ref on) {
    cs::launch(on, cs::cover(1000), increment_slowly, values);
    cs::launch(on, cs::cover(1000), double_after, values);
  };
  for (int i = 0; i < 9; ++i) step(stream);
  cs::capture(stream, [&](cs::recorder& rec) { step(rec); }).instantiate().launch(stream);
  CHECK(all_equal(cs::to_host(stream, values), 2046));
}
