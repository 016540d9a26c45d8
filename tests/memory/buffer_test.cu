// Allocation, copies, fills, borrowed memory and pools.
#include <cuda_bf16.h>

#include <array>
#include <memory>

#include "support/gpu.hpp"

namespace {

__constant__ int table[2][2];
__device__ double total;

__global__ void sum_table() { total = table[0][0] + table[1][1]; }

__global__ void gather(cs::index_span<int> indices, cs::noalias_span<const double2> from,
                       cs::device_span<double> to) {
  for (const cs::index64 i : cs::grid_stride(to.size())) to[i] = from[indices[i]].y;
}

template <class T>
void check_fill(const T& value) {
  const cs::stream stream;
  std::vector<T> expected = random_vector<T>(1003);
  auto buffer = cs::to_device(stream, expected);
  cs::fill(stream, buffer.subspan(1, 1001), value);
  std::fill_n(expected.begin() + 1, 1001, value);
  CHECK(same_bytes(cs::to_host(stream, buffer), expected));
}

}  // namespace

TEST_CASE("data survives a trip through every kind of memory") {
  const cs::stream stream;
  const auto values = random_vector<int>(100'000);
  cs::pinned_buffer<int> pinned(values.size(), -1);
  cs::device_buffer<int> first(stream, values.size(), -1);
  cs::device_buffer<int> second(stream, values.size(), -1);
  cs::managed_buffer<int> managed(values.size(), -1);
  std::vector<int> back(values.size(), -1);
  cs::copy(stream, values, pinned);
  cs::copy(stream, pinned, first);
  cs::copy(stream, first.view(), second);
  cs::copy(stream, second, managed);
  CHECK(std::ranges::equal(managed.on_host(), values));
  cs::copy(stream, managed, std::span(back));
  CHECK(back == values);

  int few[3] = {};
  cs::copy(stream, first.subspan(5, 3), few);
  CHECK(few[2] == values[7]);
  CHECK(cs::to_host(stream, cs::to_device(stream, std::vector{true, false})) ==
        std::vector{true, false});
}

TEST_CASE("fill writes any element type, and nothing beside it") {
  check_fill<char>('x');
  check_fill<short>(0x1234);
  check_fill(__nv_bfloat16(1.5f));
  check_fill(2.5f);
  check_fill(0.0);
  check_fill(3.25);
  check_fill(float4{1, 2, 3, 4});
  check_fill(std::array<char, 3>{1, 2, 3});
  check_fill(std::array<char, 4>{1, 2, 3, 4});
  check_fill(std::array<int, 5>{1, 2, 3, 4, 5});
}

TEST_CASE("fill and copy cross 2^32 elements" * UNSANITIZED) {
  const cs::stream stream;
  const cs::index64 count = (cs::index64{1} << 32) + 5;
  if (cs::device::current().free_memory() < 3 * count) return not_run("too little GPU memory");
  cs::device_buffer<char> bytes(stream, count, 1);
  cs::launch(stream, cs::cover(count), add<char>, bytes, char{2});
  const auto copy = bytes.clone(stream);
  CHECK(all_equal(cs::to_host(stream, copy.subspan(count - 9, 9)), char{3}));
  CHECK(all_equal(cs::to_host(stream, copy.subspan(0, 9)), char{3}));
}

TEST_CASE("empty buffers, copies and grids do nothing") {
  const cs::stream stream;
  cs::device_buffer<int> none(stream, 0, 1);
  cs::pinned_buffer<int> pinned(0);
  cs::copy(stream, none, pinned);
  cs::fill(stream, none, 1);
  cs::launch(stream, cs::cover(0), add<>, none, 1);
  CHECK(cs::to_host(stream, none.clone(stream)).empty());
  CHECK(pinned.on_host().empty());
  CHECK(cs::to_device(stream, std::vector<int>{}).empty());
}

TEST_CASE("resize keeps the first elements, and makes old views stale") {
  const cs::stream stream;
  auto values = cs::to_device(stream, {1, 2, 3});
  const cs::device_span<int> old = values;
  values.resize(stream, 5);
  cs::fill(stream, values.subspan(3, 2), 9);
  CHECK(cs::to_host(stream, values) == std::vector{1, 2, 3, 9, 9});
  values.resize(stream, 1);
  CHECK(cs::to_host(stream, values) == std::vector{1});
  CHECK_REFUSED("owner has been destroyed", cs::to_host(stream, old));
}

TEST_CASE("device and constant variables are copied like buffers") {
  const cs::stream stream;
  cs::copy(stream, std::array{1, 2, 3, 40}, cs::symbol(table));
  cs::launch(stream, one_thread, sum_table);
  CHECK(cs::to_host(stream, cs::symbol(total)) == std::vector{41.0});
}

TEST_CASE("index and noalias views read what plain ones do") {
  const cs::stream stream;
  const auto from = cs::to_device(stream, {0.0, 1.0, 2.0, 3.0, 4.0, 5.0});
  cs::device_buffer<double> to(stream, 2, -1);
  cs::launch(stream, cs::cover(2), gather, cs::to_device(stream, {2, 0}), from.view().as<double2>(),
             to);
  CHECK(cs::to_host(stream, to) == std::vector{5.0, 1.0});
  CHECK_REFUSED("noalias_span overlaps",
                cs::launch(stream, cs::cover(2), gather, cs::to_device(stream, {0, 0}),
                           to.view().as<double2>(), to));
}

TEST_CASE("managed memory takes prefetches and advice") {
  const cs::stream stream;
  const cs::device gpu = stream.device();
  cs::managed_buffer<int> values(1 << 20, 1);
  const auto attribute = [&](cudaMemRangeAttribute which) {
    int value = -7;
    cs::check(cudaMemRangeGetAttribute(&value, sizeof value, which, cs::unsafe::raw_pointer(values),
                                       1 << 22));
    return value;
  };
  cs::advise(values, cs::advice::preferred_location, gpu);
  cs::prefetch(stream, values, gpu);
  cs::launch(stream, cs::cover(values.size()), add<>, values, 1);
  CHECK(attribute(cudaMemRangeAttributePreferredLocation) == gpu.id());
  cs::prefetch(stream, values, cs::host);
  CHECK(all_equal(values.on_host(), 2));
  CHECK(attribute(cudaMemRangeAttributeLastPrefetchLocation) == cudaCpuDeviceId);

  values = {};
  values = cs::managed_buffer<int>(1 << 20);
  CHECK(attribute(cudaMemRangeAttributePreferredLocation) == cudaInvalidDeviceId);
}

TEST_CASE("memory goes out to raw code and comes back") {
  const cs::stream stream;
  const cs::index64 before = bytes_in_use();
  int* raw = cs::unsafe::release(stream, cs::to_device(stream, {1, 2, 3}));
  stream.synchronize();
  CHECK(bytes_in_use() > before);
  cs::launch(stream, cs::cover(3), add<>, cs::borrow(raw, 3), 1);

  const auto free = [on = stream.native()](int* pointer) { cudaFreeAsync(pointer, on); };
  CHECK(cs::to_host(stream, cs::borrow(raw, 3, std::unique_ptr<int, decltype(free)>(raw, free))) ==
        std::vector{2, 3, 4});
  stream.synchronize();
  CHECK(bytes_in_use() == before);

  std::vector<int> on_host(4);
  cs::pinned_buffer<int> pinned(4);
  auto buffer = cs::to_device(stream, on_host);
  CHECK_REFUSED("not device memory", cs::borrow(on_host.data(), 4));
  CHECK_REFUSED("memory pinned", cs::borrow(pinned.on_host().data(), 4));
  CHECK_REFUSED("past the end", cs::borrow(cs::unsafe::raw_pointer(buffer), cs::index64{1} << 42));
  const cs::device_ptr_array<int> holder(stream, {buffer});
  CHECK_REFUSED("still refers", cs::unsafe::release(stream, std::move(buffer)));
}

TEST_CASE("the pools keep their memory between syncs, until they are trimmed") {
  const cs::stream stream;
  const cs::device gpu = stream.device();
  constexpr cs::index64 bytes = 256 << 20;
  cs::trim_device_pool(gpu);
  cs::trim_host_pool();
  const cs::pool_usage before = cs::device_pool_usage(gpu);
  {
    const cs::device_buffer<char> block(stream, bytes);
    const cs::pinned_buffer<char> pinned(1 << 20);
    CHECK(cs::device_pool_usage(gpu).used == before.used + bytes);
    CHECK(cs::host_pool_usage().used == 1 << 20);
  }
  stream.synchronize();
  CHECK(cs::device_pool_usage(gpu).used == before.used);
  CHECK(cs::device_pool_usage(gpu).reserved >= bytes);
  CHECK(cs::host_pool_usage().reserved == 1 << 20);
  cs::trim_device_pool(gpu);
  cs::trim_host_pool();
  CHECK(cs::device_pool_usage(gpu).reserved == before.reserved);
  CHECK(cs::host_pool_usage().reserved == 0);
}

TEST_CASE("bad sizes are refused, and leave the library usable") {
  const cs::stream stream;
  const cs::index64 before = bytes_in_use();
  {
    cs::device_buffer<int> four(stream, 4, 1);
    CHECK_REFUSED("size -1", cs::device_buffer<int>(stream, -1));
    CHECK_REFUSED("size -1", cs::pinned_buffer<int>(SIZE_MAX));
    CHECK_REFUSED("overflows", cs::device_buffer<double>(stream, INT64_MAX / 4));
    CHECK_REFUSED("from 3, to 4", cs::copy(stream, std::vector<int>(3), four));
    CHECK_REFUSED("overlap", cs::copy(stream, four.subspan(0, 3), four.subspan(1, 3)));

    constexpr cs::index64 pebibyte = cs::index64{1} << 50;
    const std::string asked = "bytes asked 1125899906842624, bytes free ";
    CHECK_SAYS(message_of<cs::out_of_memory>(
                   [&] { const cs::device_buffer<char> huge(stream, pebibyte); }),
               asked);
    CHECK_SAYS(message_of<cs::out_of_memory>([&] { const cs::pinned_buffer<char> huge(pebibyte); }),
               asked);
    CHECK_SAYS(
        message_of<cs::out_of_memory>([&] { const cs::managed_buffer<char> huge(pebibyte); }),
        asked);

    const cs::device_buffer<int> moved = std::move(four);
    // NOLINTBEGIN(bugprone-use-after-move)
    CHECK_REFUSED("moved from", cs::launch(stream, cs::cover(4), add<>, four, 1));
    // NOLINTEND(bugprone-use-after-move)
    CHECK(all_equal(cs::to_host(stream, moved), 1));
  }
  stream.synchronize();
  CHECK(bytes_in_use() == before);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}
