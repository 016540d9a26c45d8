// Every warp and block collective against the host, for every block size, with warps that dawdle.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cudasafe/kernel.hpp>
#include <numeric>
#include <span>

#include "support/gpu.hpp"

namespace {

// The function x -> scale * x + shift. Composing these is associative but not commutative, so a
// value that is combined out of order changes the result.
struct affine {
  unsigned scale = 1;
  unsigned shift = 0;
  bool operator==(const affine&) const = default;
};

struct compose {
  __host__ __device__ affine operator()(affine first, affine second) const {
    return {first.scale * second.scale, first.shift * second.scale + second.shift};
  }
};

struct results {
  int rank, size;
  unsigned sum, second_sum;
  int least, greatest;
  float least_real;
  double greatest_real;
  affine product, exclusive, inclusive, total;
  unsigned prefix, from_last;
  int count, flags, any, all, all_true;
  unsigned strided;
  bool operator==(const results&) const = default;
};

// Delays each warp by its own amount, so that a missing barrier shows.
__device__ void dawdle(unsigned seed, int rank) {
  const unsigned noise = (seed + static_cast<unsigned>(rank) / 32) * 2654435761U;
  __nanosleep(noise >> 30 == 0 ? noise % 2048 : 0);
}

template <class Group>
__device__ results run_all(Group group, int rank, unsigned value, unsigned seed) {
  const auto late = [&](auto given) {
    dawdle(seed = seed * 1664525 + 1013904223, rank);
    return given;
  };
  const affine own{value | 1, value >> 3};
  results got{};
  got.rank = group.thread_rank();
  got.size = group.size();
  got.sum = group.sum(late(value));
  got.second_sum = group.sum(late(value >> 1));
  got.least = group.min(late(static_cast<int>(value)));
  got.greatest = group.max(late(static_cast<int>(value)));
  got.least_real = group.min(static_cast<float>(static_cast<int>(value)));
  got.greatest_real = group.max(static_cast<double>(static_cast<int>(value)));
  got.product = group.reduce(late(own), compose{});
  const cs::scan_result<affine> scanned = group.scan(late(own), compose{}, {});
  got.exclusive = scanned.exclusive;
  got.inclusive = scanned.inclusive;
  got.total = scanned.total;
  got.prefix = group.prefix_sum(late(value)).exclusive;
  got.from_last = group.broadcast(late(value), group.size() - 1);
  group.sync();
  got.count = group.count(late(value % 3 == 0));
  got.flags = group.sum(value % 3 == 0);
  got.any = group.any(value % 64 == 0);
  got.all = group.all(value % 64 != 0);
  got.all_true = group.all(true);
  for (const cs::index64 i : group.stride(100)) got.strided += cs::narrow<unsigned>(i + 1);
  for (const cs::index64 i : group.stride(cs::index64{100}))
    got.strided += cs::narrow<unsigned>(i + 1);
  for (const cs::index64 i : group.stride(INT32_MIN)) got.strided += cs::narrow<unsigned>(i + 1);
  return got;
}

template <class Block>
__global__ void __launch_bounds__(1024)
    run_collectives(Block block, cs::device_span32<const unsigned> values, unsigned seed,
                    cs::device_span32<results> of_block, cs::device_span32<results> of_warp) {
  const int rank =
      static_cast<int>(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z));
  of_block[rank] = run_all(block, rank, values[rank], seed);
  of_warp[rank] = run_all(block.warp(), rank, values[rank], seed);
}

void append_expected(std::span<const unsigned> values, std::vector<results>& expected) {
  const int size = static_cast<int>(values.size());
  results common{};
  common.size = size;
  common.least = INT32_MAX;
  common.greatest = INT32_MIN;
  common.from_last = values.back();
  common.all_true = 1;
  for (const unsigned value : values) {
    common.sum += value;
    common.second_sum += value >> 1;
    common.least = std::min(common.least, static_cast<int>(value));
    common.greatest = std::max(common.greatest, static_cast<int>(value));
    common.total = common.product = compose{}(common.product, {value | 1, value >> 3});
    common.count += value % 3 == 0 ? 1 : 0;
    common.any |= value % 64 == 0 ? 1 : 0;
  }
  common.least_real = static_cast<float>(common.least);
  common.greatest_real = common.greatest;
  common.flags = common.count;
  common.all = 1 - common.any;
  for (const unsigned value : values) {
    common.inclusive = compose{}(common.exclusive, {value | 1, value >> 3});
    common.strided = 0;
    for (int i = common.rank; i < 100; i += size) common.strided += 2 * (i + 1);
    expected.push_back(common);
    common.exclusive = common.inclusive;
    common.prefix += value;
    ++common.rank;
  }
}

template <class Block>
void check_shape(cs::stream_ref stream, cs::threads shape) {
  const auto size = cs::narrow<unsigned>(shape.x * shape.y * shape.z);
  const std::vector<unsigned> values = random_vector<unsigned>(size, size);
  std::vector<results> expected;
  append_expected(values, expected);
  for (unsigned first = 0; first < size; first += 32)
    append_expected(std::span(values).subspan(first, std::min(32U, size - first)), expected);

  auto got = cs::to_device(stream, random_vector<results>(cs::index64{2} * size));
  cs::launch(stream, {cs::blocks{1}, shape}, run_collectives<Block>, cs::to_device(stream, values),
             size, got.first(size), got.last(size));
  INFO("block ", shape.x.value(), " x ", shape.y.value(), " x ", shape.z.value());
  CHECK(cs::to_host(stream, got) == expected);
}

__global__ void sum_reals(cs::any_block block, cs::device_span<double> values,
                          cs::device_span<float> warp_sums) {
  const cs::index64 i = block.thread_rank();
  const auto value = static_cast<float>(values[i]);
  const float total = block.warp().sum(value);
  warp_sums[i] = block.max(i) == block.size() - 1 ? total : -1;
  values[i] = block.sum(values[i]);
}

template <class T>
__device__ float spread(cs::warp_group warp) {
  const int lane = warp.thread_rank();
  const T value(lane % 3 == 0 ? NAN : static_cast<float>(lane));
  return static_cast<float>(warp.max(value)) - static_cast<float>(warp.min(value));
}

__global__ void spreads(cs::block_of<32> block, cs::device_span<float> out) {
  out[cs::thread_index()] = spread<float>(block.warp()) + spread<__half>(block.warp()) +
                            spread<__nv_bfloat16>(block.warp());
}

}  // namespace

TEST_CASE("collectives are right for every block size from 1 to 1024" * UNSANITIZED) {
  const cs::stream stream;
  for (int size = 1; size <= 1024; ++size) check_shape<cs::any_block>(stream, cs::threads{size});
}

TEST_CASE("collectives are right for blocks of one, two and three dimensions") {
  const cs::stream stream;
  for (const int size : {1, 2, 31, 32, 33, 64, 255, 256, 257, 288, 993, 1023, 1024})
    check_shape<cs::any_block>(stream, cs::threads{size});
  std::mt19937 random(1);
  for (int i = 0; i < 60; ++i) {
    const auto z = i % 2 == 0 ? 1 : random() % 12 + 1;
    const auto y = random() % 24 + 1;
    check_shape<cs::any_block>(stream, cs::threads{random() % (1024 / (y * z)) + 1, y, z});
  }
}

TEST_CASE("collectives are right for a block size in the kernel's signature") {
  const cs::stream stream;
  check_shape<cs::block_of<7, 3, 5>>(stream, cs::threads{7, 3, 5});
  check_shape<cs::block_of<32, 20>>(stream, cs::threads{32, 20});
}

TEST_CASE("floating-point sums leave out the lanes that a partial warp lacks") {
  const cs::stream stream;
  for (const int size : {20, 52, 1000}) {
    auto values = cs::to_device(stream, std::vector<double>(size, 0.5));
    cs::device_buffer<float> warp_sums(stream, size, -1);
    cs::launch(stream, {cs::blocks{1}, cs::threads{size}}, sum_reals, values, warp_sums);
    CHECK(all_equal(cs::to_host(stream, values), size * 0.5));
    CHECK(all_equal(cs::to_host(stream, warp_sums.last(size % 32)),
                    static_cast<float>(size % 32) / 2));
  }
}

TEST_CASE("min and max ignore a NaN of any width") {
  const cs::stream stream;
  cs::device_buffer<float> out(stream, 32, -1);
  cs::launch(stream, cs::blocks{1}, spreads, out);
  CHECK(all_equal(cs::to_host(stream, out), 3 * 30.0f));
}
