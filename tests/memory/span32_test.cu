// Kernels that were written for raw pointers, moved to device_span32 by their parameters alone.
#include <cudasafe/graph.hpp>
#include <cudasafe/layout.hpp>
#include <numeric>

#include "support/gpu.hpp"

namespace {

using ints = cs::device_span32<int>;
using const_ints = cs::device_span32<const int>;

__device__ int twice(const int* value) { return 2 * *value; }

// One warp for each row.
__global__ void row_sums(const_ints matrix, const_ints bias, ints sums, int columns) {
  matrix += blockIdx.x * columns;
  int sum = 0;
  for (int column = static_cast<int>(threadIdx.x); column < columns; column += 32)
    sum += matrix[column] + twice(matrix + column) + __ldg(&matrix[column]);
  if (threadIdx.x == 0 && bias != nullptr) sum += *(blockIdx.x + bias);
  atomicAdd(sums + blockIdx.x, sum);
}

// The unsigned sum wraps around to -1, as it does in the raw kernel.
__global__ void differences(const_ints in, ints out, int count) {
  const int left = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x - 1);
  if (left + 1 >= count) return;
  const auto here = in + (left + 1);
  out[left + 1] = *here - (left >= 0 ? here[-1] : 0);
}

// Writes one number for each pointer idiom. `a` holds 0 to 15, and `b` 100 to 115.
__global__ void idioms(ints a, ints b, cs::device_span32<volatile int> out) {
  *out++ = ((const int4*)(a + 4))->w;
  *out++ = static_cast<int>((a + 9) - a) + static_cast<int>((std::size_t)a % 16);
  *out++ = (a < a + 1 ? 1 : 0) + (a == a + 0 ? 2 : 0) + (a != b ? 4 : 0) + (a ? 8 : 0);
  *out++ = (a + 20 - 17)[cs::index64{1}] + a[static_cast<unsigned char>(1)] + a[std::size_t{2}];
  *out++ = (a + 6).size() + (a + 17).size() + (a - 1).size();
  int sum = 0;
  for (const int value : a.subspan(2, 8).last(3)) sum += value;
  *out++ = sum;
  *out++ = a.as<int2>()[3].y + cs::device_span<const int>(a + 14)[1];
  int local = 3;
  *out++ = *(a[0] == 0 ? const_ints(b) : &local) + *(a[0] != 0 ? const_ints(b) : &local) +
           a[cuda::std::integral_constant<int, 2>{}];
  a = &a[5];
  *out++ = a[-5 + 1] + a.size();
  int* const old = a;
  a = b;
  b = old;
  *out++ = a[15] + b[-2];
}

struct problem {
  const_ints in;
  ints out;
};
__global__ void copy_within(problem given) { given.out[threadIdx.x] = given.in[threadIdx.x]; }

__global__ void store_size(cs::device_span32<const char> bytes, ints size) {
  if (blockIdx.x + threadIdx.x == 0) *size = bytes.size();
}
__global__ void read_while_writing(cs::noalias_span<const int> /*in*/, ints /*out*/) {}

__global__ void increment_bytes(cs::device_span32<unsigned char> bytes, int count) {
  const int step = static_cast<int>(gridDim.x * blockDim.x);
  for (int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); i < count; i += step)
    ++bytes[i];
}

std::vector<int> small_numbers(int count, unsigned seed) {
  std::vector<int> values = random_vector<int>(count, seed);
  for (int& value : values) value %= 1000;
  return values;
}

// A view that is only measured, so it needs no memory.
cs::device_span<const char> unbacked(cs::index64 size) {
  return cs::unsafe::span_at(static_cast<const char*>(nullptr), size);
}

}  // namespace

TEST_CASE("a kernel with int offsets and pointer arithmetic runs on device_span32") {
  constexpr int rows = 37;
  constexpr int columns = 101;
  const cs::stream stream;
  const std::vector<int> matrix = small_numbers(rows * columns, 1);
  const std::vector<int> bias = small_numbers(rows, 2);
  std::vector<int> plain(rows);
  std::vector<int> biased = bias;
  for (int i = 0; i < rows * columns; ++i) {
    plain[i / columns] += 4 * matrix[i];
    biased[i / columns] += 4 * matrix[i];
  }

  const auto on_device = cs::to_device(stream, matrix);
  const cs::config grid{cs::blocks{rows}, cs::threads{32}};
  cs::device_buffer<int> sums(stream, rows, 0);
  cs::launch(stream, grid, row_sums, on_device, nullptr, sums, columns);
  CHECK(cs::to_host(stream, sums) == plain);

  cs::device_mdarray<int, cs::dims<2>> array(stream, {rows, columns});
  cs::copy(stream, matrix, array.view().flat());
  cs::fill(stream, ints(sums), 0);
  cs::launch(stream, grid, row_sums, array, cs::to_device(stream, bias), sums, array.extent(1));
  CHECK(cs::to_host(stream, ints(sums)) == biased);
}

TEST_CASE("an index that goes negative keeps its meaning") {
  const cs::stream stream;
  const std::vector<int> in = small_numbers(1000, 3);
  std::vector<int> expected(in.size());
  std::adjacent_difference(in.begin(), in.end(), expected.begin());
  cs::device_buffer<int> out(stream, in.size(), -7777);
  cs::launch(stream, cs::cover(in.size()), differences, cs::to_device(stream, in), out, out.size());
  CHECK(cs::to_host(stream, out) == expected);
}

TEST_CASE("pointer idioms give what they give on raw pointers") {
  const cs::stream stream;
  std::vector<int> numbers(116);
  std::iota(numbers.begin(), numbers.end(), 0);
  auto values = cs::to_device(stream, numbers);
  cs::device_buffer<int> out(stream, 10, -1);
  cs::launch(stream, one_thread, idioms, values.first(16), values.last(16), out);
  CHECK(cs::to_host(stream, out) == std::vector{7, 9, 15, 7, 10, 24, 22, 105, 12, 118});
}

TEST_CASE("a device_span32 in a struct keeps its owner alive, and limits the grid") {
  const cs::stream stream;
  auto in = cs::to_device(stream, {1, 2, 3});
  cs::device_buffer<int> out(stream, 3, -1);
  const problem given{in, out};
  const cs::config three{cs::blocks{1}, cs::threads{3}};
  CHECK_REFUSED("could overflow a 32-bit index",
                cs::launch(stream, cs::cover(cs::index64{1} << 31), copy_within, given));
  cs::graph graph;
  graph.add_kernel({}, three, copy_within, given);
  in = {};
  CHECK_REFUSED("has been destroyed", cs::launch(stream, three, copy_within, given));
  graph.instantiate().launch(stream);
  CHECK(cs::to_host(stream, out) == std::vector{1, 2, 3});
}

TEST_CASE("a launch refuses a size or a grid that could overflow an int") {
  const cs::stream stream;
  cs::device_object<int> size(stream, -1);
  const auto start = [&](const cs::config& shape, cs::index64 count) {
    cs::launch(stream, shape, store_size, unbacked(count), size);
  };
  const cs::config warp{cs::blocks{1}, cs::threads{32}};
  CHECK_REFUSED("use a device_span, with index64", start(warp, cs::index64{1} << 31));
  CHECK_REFUSED("size 5000000000", start(warp, 5'000'000'000));
  CHECK_REFUSED("use a device_span with index64", start(warp, INT32_MAX - 30));
  CHECK_REFUSED("blocks 8388608", start({cs::blocks{1 << 23}, cs::threads{256}}, 0));
  CHECK_REFUSED("blocks 8388608", start({cs::blocks{1 << 8, 1 << 15}, cs::threads{16, 16}}, 1));
  CHECK_REFUSED("could overflow",
                start({cs::blocks{INT32_MAX, 65535, 65535}, cs::threads{1024}}, 1));
  CHECK_REFUSED("could overflow", start(cs::occupy(), INT32_MAX - 1000));
  CHECK(cs::to_host(stream, size) == -1);

  start(cs::occupy(), 2'000'000'000);
  CHECK(cs::to_host(stream, size) == 2'000'000'000);
  start(warp, INT32_MAX - 31);
  CHECK(cs::to_host(stream, size) == INT32_MAX - 31);

  cs::device_buffer<int> values(stream, 4);
  CHECK_REFUSED("value 4294967297",
                cs::launch(stream, warp, differences, values, values, (1L << 32) + 1));
  CHECK_REFUSED("overlaps", cs::launch(stream, warp, read_while_writing, ints(values).first(1),
                                       ints(values) + 2));
}

TEST_CASE("graph nodes and their updates check the size and the grid") {
  const cs::stream stream;
  cs::device_object<int> size(stream, -1);
  cs::graph graph;
  const cs::config warp{cs::blocks{1}, cs::threads{32}};
  CHECK_REFUSED("could overflow",
                graph.add_kernel({}, warp, store_size, unbacked(INT32_MAX), size));
  const auto node = graph.add_kernel({}, warp, store_size, unbacked(1), size);
  cs::graph_exec exec = graph.instantiate();
  CHECK_REFUSED("could overflow", exec.update_kernel(node, warp, unbacked(INT32_MAX), size));
  exec.update_kernel(node, warp, unbacked(5), size);
  exec.launch(stream);
  CHECK(cs::to_host(stream, size) == 5);
}

TEST_CASE("an int grid-stride loop covers the largest size that its launch accepts" * UNSANITIZED) {
  const cs::stream stream;
  const cs::config grid{cs::blocks{4096}, cs::threads{256}};
  cs::device_buffer<unsigned char> bytes(stream, (cs::index64{1} << 31) - (1 << 20), 6);
  cs::launch(stream, grid, increment_bytes, bytes, bytes.size());
  CHECK(all_equal(cs::to_host(stream, bytes.first(1 << 21)), 7));
  CHECK(all_equal(cs::to_host(stream, bytes.last(1 << 21)), 7));
}
