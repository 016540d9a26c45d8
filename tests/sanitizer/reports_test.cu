// What the sanitizer reports from kernels, and how. tests/races has the many kinds of race.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cmath>
#include <cudasafe/kernel.hpp>

#include "sanitizer/unsanitized.hpp"
#include "support/gpu.hpp"

namespace {

std::string line(int number) { return __FILE__ ":" + std::to_string(number); }

template <class Action>
std::string report_of(Action action) {
  return message_of<cs::sanitizer_error>(action);
}

constexpr int shift_line = __LINE__;
__global__ void one_neighbor(cs::device_span<int> values) {
  if (cs::thread_index() == 3) values[70] = 5;
  if (cs::thread_index() == 40) values[0] = values[70] + 1;
}

__global__ void two_races(cs::device_span<int> a, cs::device_span<int> b) {
  a[0] += 1;
  b[0] += 1;
}

// A write through the pointer is not watched, so a race with it is seen from one side only.
__device__ void write_unwatched(cs::device_span<int> a) {
  for (int i = 0; i < 100'000; ++i) *static_cast<volatile int*>(a.data()) = i;
}

__global__ void seen_from_one_side_first(int sides, cs::device_span<int> a) {
  if (sides == 2 || threadIdx.x == 0) a[0] += 1;
  if (sides == 1 && threadIdx.x == 32) write_unwatched(a);
}

__global__ void seen_from_both_sides_first(int sides, cs::device_span<int> a) {
  if (sides == 2 || threadIdx.x == 0) a[0] += 1;
  if (sides == 1 && threadIdx.x == 32) write_unwatched(a);
}

__global__ void store_beside_atomics(cs::atomic_span<int> counts, cs::device_span<int> same) {
  if (cs::thread_index() == 0) same[0] = 0;
  ++counts[0];
}

constexpr int read_line = __LINE__ + 3;
template <class T>
__global__ void copy_elements(cs::device_span<const T> from, cs::device_span<T> to) {
  for (const cs::index64 i : cs::grid_stride(to.size())) to[i] = from[i];
}

__global__ void forgets_a_slot(cs::device_span<float> out, cs::shared_span<float> tile) {
  if (threadIdx.x != 7) tile[threadIdx.x] = 1;
  __syncthreads();
  out[cs::thread_index()] = tile[threadIdx.x];
}

__global__ void reads_static_shared(cs::device_span<float> out) {
  __shared__ float raw[64];
  out[cs::thread_index()] = static_cast<volatile float*>(raw)[threadIdx.x];
}

// clang-format off
__global__ void on_one_line(cs::device_span<float> y) { y[cs::thread_index()] = 0 * y[cs::thread_index()]; }
// clang-format on

__global__ void keep_busy() {
  for (int i = 0; i < 2000; ++i) __nanosleep(1000);
}

__global__ void clear_in_a_loop(cs::device_span<int> values) {
  for (int& value : values) value = static_cast<int>(threadIdx.x);
}

template <class T>
void check_poison_is_nan(cs::stream_ref stream) {
  const cs::device_buffer<T> on_device(stream, 1001);
  cs::pinned_buffer<T> pinned(1001);
  const auto is_nan = [](T value) { return std::isnan(static_cast<float>(value)); };
  CHECK(std::ranges::all_of(cs::to_host(stream, on_device), is_nan));
  CHECK(std::ranges::all_of(pinned.on_host(), is_nan));
}

// All but the last `unwritten` elements are written.
template <class T>
std::string report_of_reading(cs::stream_ref stream, int unwritten) {
  cs::device_buffer<T> from(stream, 1000);
  cs::device_buffer<T> to(stream, 1000);
  cs::fill(stream, from.first(1000 - unwritten), T{});
  cs::launch(stream, cs::cover(1000), copy_elements<T>, from, to);
  return report_of([&] { stream.sync(); });
}

template <class Action>
std::vector<std::string> listed_by(Action action) {
  static std::vector<std::string> listed;
  const bool continued = cs::continue_after_reports(true);
  const cs::error_handler handler = cs::set_error_handler(
      [](const cs::error& found) noexcept { listed.emplace_back(found.what()); });
  action();
  cs::set_error_handler(handler);
  cs::continue_after_reports(continued);
  for (const std::string& each : listed) MESSAGE(each);
  return std::exchange(listed, {});
}

struct functor_that_reads {
  __device__ void operator()(cs::index64 i, cs::device_span<const int> in,
                             cs::device_span<int> out) const {
    out[i] = in[i];
  }
};

void read_with_lambda(cs::stream_ref stream, cs::device_buffer<int>& in,
                      cs::device_buffer<int>& out, cs::device_buffer<int>& count) {
  cs::for_each(
      stream, in.size(),
      [] __device__(cs::index64 i, cs::device_span<const int> from, cs::device_span<int> to,
                    cs::atomic_span<int> total) { total[0] += to[i] = from[i]; },
      in, out, count);
}

}  // namespace

TEST_CASE("a report names the kernel, both lines and the element, and comes again") {
  const cs::stream stream;
  cs::device_buffer<int> values(stream, 128, 0);
  for (int run = 0; run < 3; ++run) {
    cs::launch(stream, {cs::blocks{1}, cs::threads{128}}, one_neighbor, values);
    const std::string said = report_of([&] { stream.sync(); });
    CHECK_SAYS(said, "a race between threads on element 70 of a view of global memory");
    CHECK_SAYS(said, "one_neighbor");
    CHECK_SAYS(said, line(shift_line + 2));
    CHECK_SAYS(said, line(shift_line + 3));
    CHECK(said.find('\n') == std::string::npos);
  }
  stream.sync();
}

TEST_CASE("a plain store beside an atomic view is a race") {
  const cs::stream stream;
  cs::device_buffer<int> counts(stream, 1, 0);
  cs::launch(stream, cs::cover(512), store_beside_atomics, counts, counts);
  CHECK_SAYS(report_of([&] { stream.sync(); }), "atomically updates");
}

TEST_CASE("reports can be listed without stopping, each once") {
  const cs::stream stream;
  const cs::stream other;
  cs::device_buffer<int> a(stream, 1, 0);
  cs::device_buffer<int> b(stream, 1, 0);
  const auto listed = listed_by([&] {
    for (int run = 0; run < 3; ++run) {
      cs::launch(stream, cs::cover(512), two_races, a, b);
      cs::fill(other, a, 1);
      other.sync();
      stream.sync();
    }
  });
  REQUIRE(listed.size() == 3);
  CHECK_SAYS(listed[0], "a race between streams");
  CHECK_SAYS(listed[1], "atomic_span");
}

TEST_CASE("a race is listed once, although its evidence comes at different waits") {
  const cs::stream stream;
  cs::device_buffer<int> a(stream, 1, 0);
  const auto listed = [&](auto kernel, int sides) {
    return listed_by([&] {
      cs::launch(stream, {cs::blocks{1}, cs::threads{64}}, kernel, sides, a);
      stream.sync();
    });
  };
  CHECK(listed(seen_from_one_side_first, 1).size() == 1);
  CHECK(listed(seen_from_one_side_first, 2).empty());
  CHECK(listed(seen_from_both_sides_first, 2).size() == 1);
  CHECK(listed(seen_from_both_sides_first, 1).empty());
}

TEST_CASE("new memory is NaN in every floating type") {
  const cs::stream stream;
  check_poison_is_nan<double>(stream);
  check_poison_is_nan<float>(stream);
  check_poison_is_nan<__half>(stream);
  check_poison_is_nan<__nv_bfloat16>(stream);
  check_poison_is_nan<__nv_fp8_e4m3>(stream);
  check_poison_is_nan<__nv_fp8_e5m2>(stream);
  cs::device_buffer<float> out(stream, 64, 0.0f);
  cs::launch(stream, {cs::blocks{1}, cs::threads{64}}, reads_static_shared, out);
  CHECK(
      std::ranges::all_of(cs::to_host(stream, out), [](float value) { return std::isnan(value); }));
}

TEST_CASE("a read of unwritten memory is reported") {
  const cs::stream stream;
  const std::string said = report_of_reading<float>(stream, 1);
  CHECK_SAYS(said, "a read of unwritten memory at element 999 of a view of global memory");
  CHECK_SAYS(said, "copy_elements");
  CHECK_SAYS(said, line(read_line));
  CHECK_SAYS(report_of_reading<int>(stream, 1), "element 999");
  CHECK_SAYS(report_of_reading<double>(stream, 1), "element 999");
  CHECK_SAYS(report_of_reading<long>(stream, 1), "element 999");
  CHECK_SAYS(report_of_reading<float4>(stream, 1), "element 999");
  CHECK_SAYS(report_of_reading<int2>(stream, 1), "element 999");
  CHECK_SAYS(report_of_reading<__half>(stream, 4), "unwritten");
  CHECK_SAYS(report_of_reading<char>(stream, 8), "unwritten");
  CHECK(report_of_reading<float>(stream, 0) == "nothing was thrown");

  cs::device_buffer<float> out(stream, 64);
  cs::launch(stream, {cs::blocks{1}, cs::threads{64}}, forgets_a_slot, out, cs::shared<float>(64));
  CHECK_SAYS(report_of([&] { stream.sync(); }), "element 7 of a view of shared memory");

  cs::device_buffer<int> sums(stream, 64);
  cs::launch(stream, cs::cover(64), add<>, sums, 1);
  CHECK_SAYS(report_of([&] { stream.sync(); }), "unwritten");
}

TEST_CASE("the source is read after a macro, and in a range-for") {
  const cs::stream stream;
  cs::device_buffer<float> fresh(stream, 64);
  cs::launch(stream, {cs::blocks{1}, cs::threads{64}}, on_one_line, fresh);
  CHECK_SAYS(report_of([&] { stream.sync(); }), "unwritten");
  cs::device_buffer<int> values(stream, 4, 0);
  cs::launch(stream, {cs::blocks{1}, cs::threads{64}}, clear_in_a_loop, values);
  CHECK_SAYS(report_of([&] { stream.sync(); }), "This thread writes it");
}

TEST_CASE("short work of an enqueued function races, unless the function waits for it") {
  const cs::stream first;
  const cs::stream second;
  cs::device_buffer<int> values(first, 64, 1);
  cs::fill(second, values, 2);
  second.sync();
  for (const bool waits : {true, false}) {
    const auto clear = [&](cudaStream_t on, int* to) {
      cs::check(cudaMemsetAsync(to, 0, 64 * sizeof(int), on));
      if (!waits) return;
      cs::check(cudaStreamSynchronize(on));
      cs::launch(first, one_thread, keep_busy);
    };
    cs::enqueue(first, clear, values);
    usleep(200);
    CHECK_SAYS(report_of([&] { cs::fill(second, values, 2); }),
               waits ? "nothing was thrown" : "the enqueued function");
    first.sync();
    second.sync();
  }
}

TEST_CASE("a for_each body's parameters say how it uses a writable buffer") {
  const cs::stream first;
  const cs::stream second;
  cs::device_buffer<int> in(first, 64, 1);
  cs::device_buffer<int> left(first, 64, 0);
  cs::device_buffer<int> right(first, 64, 0);
  cs::device_buffer<int> count(first, 1, 0);
  read_with_lambda(first, in, left, count);
  read_with_lambda(second, in, right, count);
  cs::for_each(second, 64, functor_that_reads{}, in, right);
  CHECK_SAYS(report_of([&] { read_with_lambda(second, in, left, count); }), "between streams");
  first.wait(second);
  CHECK(cs::to_host(first, count)[0] == 128);
}

TEST_CASE("work that has finished unseen still races, unless the device was synchronized") {
  const cs::stream first;
  const cs::stream second;
  cs::device_buffer<int> values(first, 64, 1);
  for (int run = 0; run < 3; ++run) {
    cs::fill(first, values, 2);
    usleep(20'000);
    CHECK_SAYS(report_of([&] { return cs::to_host(second, values); }), "second.wait(first)");
    cs::check(cudaDeviceSynchronize());
    CHECK(all_equal(cs::to_host(second, values), 2));
  }
}

TEST_CASE("a file without the sanitizer links with this one, and its work is seen") {
  const cs::stream first;
  const cs::stream second;
  cs::device_buffer<int> values(first, 1, 1);
  race_unwatched(first, values);
  CHECK_SAYS(report_of([&] { cs::fill(second, values, 0); }), "unsanitized.cu");
  CHECK(cs::to_host(first, values)[0] > 1);
}
