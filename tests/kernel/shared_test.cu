// Views of shared memory, and shared arrays that are written in phases.
#include <cudasafe/kernel.hpp>
#include <numeric>

#include "support/gpu.hpp"

namespace {

using any_matrix = cs::device_mdspan<const int, cs::dims<2>, cs::strided>;

__device__ int trace(any_matrix matrix) {
  int sum = 0;
  for (cs::index64 i = 0; i < matrix.extent(0); ++i) sum += matrix(i, i);
  return sum;
}
__device__ int last_of(cs::device_span<const int> values) { return values[values.size() - 1]; }

__global__ void view_shared(cs::shared_span<int> dynamic,
                            cs::device_mdspan<const int, cs::dims<2>> global,
                            cs::device_span32<int> out) {
  __shared__ int padded[16][17];
  const auto tile = cs::slice(cs::as_mdspan(padded), cs::full_extent, cs::range{0, 16});
  const cs::shared_span flat(padded);
  for (int i = 0; i < flat.size(); ++i) flat[i] = i;
  for (int i = 0; i < dynamic.size(); ++i) dynamic[i] = 1000 + i;

  *out++ = trace(tile);
  *out++ = trace(global);
  *out++ = trace(cs::as_mdspan(dynamic, {4, 8}));
  *out++ = cs::as_mdspan(dynamic, {2, 2, 8})(1, 1, 3);
  *out++ = cs::as_mdspan(dynamic, {3, 3}, {10, 1})(2, 2);
  *out++ = dynamic.as<int4>()[2].y;
  *out++ = cs::as_mdspan(dynamic, {4, 8}).as<int4>()(3, 1).w;
  *out++ = last_of(dynamic) + last_of(flat.first(3));
}

// Slows some warps, so that a missing barrier shows.
__device__ void dawdle(int round) {
  if ((threadIdx.x / 32 + threadIdx.y + round) % 3 == 0) __nanosleep(1500);
}

// Each round passes every value 97 threads along.
__global__ void rotate(cs::any_block block, cs::shared_array<int, cs::dynamic> ring,
                       cs::device_span<int> values, int rounds) {
  const int rank = block.thread_rank();
  int value = values[cs::index64{rank}];
  for (int round = 0; round < rounds; ++round) {
    ring.write([&](auto slots) {
      dawdle(round);
      slots[rank] = value;
    });
    dawdle(round + 1);
    value = ring[(rank + 97) % block.size()];
  }
  values[cs::index64{rank}] = value;
}

__global__ void transpose_and_add(cs::block_of<8, 12> /*block*/,
                                  cs::device_mdspan<const float, cs::dims<2>> in,
                                  cs::padded_shared_array<float, 1, 12, 8> tile,
                                  cs::shared_array<float, cs::dynamic, 8> rows,
                                  cs::device_mdspan<float, cs::dims<2>> out) {
  const unsigned x = threadIdx.x;
  const unsigned y = threadIdx.y;
  cs::shared_arrays(tile, rows).write([&](auto tile_slots, auto row_slots) {
    dawdle(0);
    tile_slots(y, x) = in(y, x);
    if (x < 2) row_slots.template as<float4>()(y, x) = in.as<float4>()(y, x);
  });
  out(x, 11 - y) =
      tile(11 - y, x) + rows.view()(11 - y, x) + static_cast<float>(tile.view().stride(0));
}

__global__ void count_digits(cs::any_block block, cs::shared_array<int, 10> counts,
                             cs::device_span<const unsigned> values, cs::device_span<int> out) {
  counts.fill(5);
  counts.accumulate([&](auto tally) {
    dawdle(0);
    for (const cs::index64 i : block.stride(values.size())) ++tally[values[i] % 10];
  });
  for (const cs::index64 i : block.stride(counts.size())) out[i] = counts[i];
}

__global__ void use_much(cs::shared_array<double, cs::dynamic> array, cs::device_span<double> out) {
  array.fill(1.5);
  if (threadIdx.x == 0) out[0] = array[array.size() - 1];
}

// A reference would let a read slip into the next phase.
static_assert(!std::is_reference_v<decltype(std::declval<cs::shared_array<float4, 8>>()[0])>);

}  // namespace

TEST_CASE("shared memory has views of any rank, which functions take as they take global ones") {
  const cs::stream stream;
  const auto global = cs::to_device(stream, {1, 2, 3, 4});
  cs::device_buffer<int> out(stream, 8, -1);
  cs::launch(stream, one_thread, view_shared, cs::shared<int>(32), cs::as_mdspan(global, {2, 2}),
             out);
  CHECK(cs::to_host(stream, out) == std::vector{18 * 120, 5, 4054, 1027, 1022, 1009, 1031, 1033});
}

TEST_CASE("a shared array can be rewritten at once, by warps that run at different speeds") {
  const cs::stream stream;
  constexpr int rounds = 20;
  for (const int size : {1, 45, 256, 1000}) {
    std::vector<int> expected = random_vector<int>(size);
    auto values = cs::to_device(stream, expected);
    cs::launch(stream, {cs::blocks{1}, cs::threads{size}}, rotate, size, values, rounds);
    std::rotate(expected.begin(), expected.begin() + 97 * rounds % size, expected.end());
    CHECK(cs::to_host(stream, values) == expected);
  }
}

TEST_CASE("padded, dynamic and vector writes share one phase") {
  const cs::stream stream;
  std::vector<float> values(96);
  std::iota(values.begin(), values.end(), 0.0f);
  std::vector<float> expected(96);
  for (int i = 0; i < 96; ++i) expected[i % 8 * 12 + i / 8] = 2 * values[i] + 9;
  const auto in = cs::to_device(stream, values);
  cs::device_mdarray<float, cs::dims<2>> out(stream, {8, 12}, -1);
  cs::launch(stream, cs::blocks{1}, transpose_and_add, cs::as_mdspan(in, {12, 8}),
             cs::coords{12, 8}, out);
  CHECK(cs::to_host(stream, out) == expected);
  CHECK_REFUSED("an extent differs from the static one",
                cs::launch(stream, cs::blocks{1}, transpose_and_add, cs::as_mdspan(in, {12, 8}),
                           cs::coords{12, 9}, out));
}

TEST_CASE("threads accumulate into a shared array atomically") {
  const cs::stream stream;
  const std::vector<unsigned> values = random_vector<unsigned>(5000);
  std::vector<int> expected(10, 5);
  for (const unsigned value : values) ++expected[value % 10];
  cs::device_buffer<int> out(stream, 10, -1);
  cs::launch(stream, {cs::blocks{1}, cs::threads{9, 13}}, count_digits,
             cs::to_device(stream, values), out);
  CHECK(cs::to_host(stream, out) == expected);
}

TEST_CASE("a shared array may exceed 48 KiB, but not the device's limit") {
  const cs::stream stream;
  cs::device_buffer<double> out(stream, 1, -1);
  cs::launch(stream, cs::cover(1), use_much, 7500, out);
  CHECK(cs::to_host(stream, out)[0] == 1.5);
  CHECK_REFUSED("too much shared memory", cs::launch(stream, cs::cover(1), use_much, 1 << 20, out));
  CHECK_REFUSED("must not be negative", cs::launch(stream, cs::cover(1), use_much, -1, out));
}
