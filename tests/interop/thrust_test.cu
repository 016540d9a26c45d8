// Calling Thrust through with_thrust.
#include <thrust/fill.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>

#include <cudasafe/graph.hpp>
#include <cudasafe/interop/thrust.hpp>
#include <numeric>

#include "support/gpu.hpp"

namespace {

// This algorithm needs scratch memory, and does not synchronize.
void running_sums(cs::stream_ref stream, cs::device_span<const unsigned> in,
                  cs::device_span<unsigned> out) {
  cs::with_thrust(
      stream,
      [](cs::thrust_policy policy, cs::thrust_range<const unsigned> from,
         cs::thrust_range<unsigned> to) {
        thrust::inclusive_scan(policy, from.begin(), from.end(), to.begin());
      },
      in, out);
}

std::vector<unsigned> host_sums(std::vector<unsigned> values) {
  std::partial_sum(values.begin(), values.end(), values.begin());
  return values;
}

constexpr int count = 100'003;

}  // namespace

TEST_CASE("Thrust returns values, and gives its scratch memory back") {
  const cs::stream stream;
  const std::vector<unsigned> values = random_vector<unsigned>(count);
  auto in = cs::to_device(stream, values);
  cs::trim_device_pool(cs::device::current());
  const cs::index64 before = bytes_in_use();
  const auto sum = [](cs::thrust_policy policy, cs::thrust_range<const unsigned> all) {
    return thrust::reduce(policy, all.begin(), all.end());
  };
  CHECK(cs::with_thrust(stream, sum, in) == host_sums(values).back());
  CHECK(cs::with_thrust(stream, sum, in.subspan(0, 0)) == 0);
  cs::trim_device_pool(cs::device::current());
  CHECK(bytes_in_use() == before);

  const cs::device_span<unsigned> stale = in;
  in = {};
  CHECK_REFUSED("owner has been destroyed", cs::with_thrust(stream, sum, stale));
}

TEST_CASE("an error that the caller handled earlier does not make Thrust fail" * UNSANITIZED) {
  const cs::stream stream;
  cs::device_buffer<unsigned> ones(stream, count, 1U);
  const auto sum = [](cs::thrust_policy policy, cs::thrust_range<const unsigned> all) {
    return thrust::reduce(policy, all.begin(), all.end());
  };
  void* block = nullptr;
  CHECK(cudaMalloc(&block, std::size_t{1} << 50) == cudaErrorMemoryAllocation);
  CHECK(cs::with_thrust(stream, sum, ones) == count);
}

TEST_CASE("a generic function may take references, and give Thrust a range's size") {
  const cs::stream stream;
  cs::device_buffer<int> values(stream, count, -1);
  cs::with_thrust(
      stream, [](auto& policy, auto& all) { thrust::fill_n(policy, all.begin(), all.size(), 3); },
      values);
  CHECK(all_equal(cs::to_host(stream, values), 3));
}

TEST_CASE("Thrust's work can be captured") {
  const cs::stream stream;
  cs::device_buffer<unsigned> in(stream, count);
  cs::device_buffer<unsigned> out(stream, count, 7);
  const cs::graph_exec exec =
      cs::capture(stream, [&](cs::recorder& rec) { running_sums(rec, in, out); }).instantiate();
  for (const unsigned seed : {1U, 2U}) {
    const std::vector<unsigned> values = random_vector<unsigned>(count, seed);
    cs::copy(stream, values, in);
    exec.launch(stream);
    CHECK(cs::to_host(stream, out) == host_sums(values));
  }
}

TEST_CASE("a buffer outlives Thrust's work on another stream" * UNSANITIZED) {
  const cs::stream home;
  const cs::stream other;
  const std::vector<unsigned> values = random_vector<unsigned>(count);
  auto in = cs::to_device(home, values);
  cs::device_buffer<unsigned> out(home, count, 7);
  running_sums(home, in, out);  // loads the kernels
  cs::fill(home, out, 7);
  home.synchronize();

  stall held(other);
  running_sums(other, in, out);
  in = {};
  const cs::device_buffer<unsigned> reuse(home, count, 0);
  home.synchronize();
  held.release();
  CHECK(cs::to_host(other, out) == host_sums(values));
}
