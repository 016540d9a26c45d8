// The algorithms that are built on CUB.
#include <cudasafe/graph.hpp>
#include <cudasafe/interop/cub.hpp>
#include <numeric>

#include "support/gpu.hpp"

namespace {

using cs::index64;
using byte = std::uint8_t;

struct marked {
  cs::device_span<const byte> marks;
  __device__ bool operator()(byte value) const { return marks[value] != 0; }
};

struct by_low_bits {
  __host__ __device__ bool operator()(int a, int b) const { return (a & 15) < (b & 15); }
};

// A functor whose members cudasafe cannot inspect, and whose call operator is not const.
class above {
 public:
  explicit above(int limit) : limit_(limit) {}
  // NOLINTBEGIN(readability-make-member-function-const)
  __device__ bool operator()(int value) { return value > limit_; }
  // NOLINTEND(readability-make-member-function-const)

 private:
  int limit_;
};

constexpr std::int64_t period = 251;

__global__ void write_sawtooth(cs::device_span<byte> values) {
  for (const index64 i : cs::grid_stride(values.size())) values[i] = cs::narrow<byte>(i % period);
}

__host__ __device__ index64 sawtooth_sum(index64 count) {
  const index64 rest = count % period;
  return count / period * (period * (period - 1) / 2) + rest * (rest - 1) / 2;
}

enum class outcome : std::uint8_t { scanned, without_zeros, sorted };

__global__ void count_wrong(cs::device_span<const byte> values, outcome expected,
                            cs::device_ptr<unsigned> wrong) {
  for (const index64 i : cs::grid_stride(values.size())) {
    const bool right = expected == outcome::scanned         ? values[i] == sawtooth_sum(i + 1) % 256
                       : expected == outcome::without_zeros ? values[i] == i % (period - 1) + 1
                                                            : i == 0 || values[i - 1] <= values[i];
    if (!right) atomicOr(wrong.get(), 1U);
  }
}

}  // namespace

void largest_of(cs::stream_ref stream, cs::device_span<const byte> values,
                cs::device_object<std::int64_t>& result) {
  cs::reduce(stream, values, result, -1,
             [] __device__(std::int64_t a, std::int64_t b) { return a < b ? b : a; });
}

TEST_CASE("reductions and scans work in the output's type") {
  const cs::stream stream;
  for (const index64 count : {0, 1, 1000, 300'001}) {
    const std::vector<byte> values = random_vector<byte>(count);
    const auto in = cs::to_device(stream, values);
    cs::device_object<std::int64_t> result(stream, -7);
    cs::reduce(stream, in, result, 5);
    CHECK(cs::to_host(stream, result) == std::accumulate(values.begin(), values.end(), 5LL));
    largest_of(stream, in, result);
    CHECK(cs::to_host(stream, result) == (count == 0 ? -1 : std::ranges::max(values)));

    std::vector<std::int64_t> sums(values.begin(), values.end());
    std::partial_sum(sums.begin(), sums.end(), sums.begin());
    cs::device_buffer<std::int64_t> out(stream, count, -7);
    cs::inclusive_scan(stream, in, out);
    CHECK(cs::to_host(stream, out) == sums);
    std::exclusive_scan(sums.begin(), sums.end(), sums.begin(), std::int64_t{3});
    cs::exclusive_scan(stream, out, out, 3);
    CHECK(cs::to_host(stream, out) == sums);
  }
}

TEST_CASE("sorts are in place and stable") {
  const cs::stream stream;
  for (const index64 count : {0, 1, 1000, 300'001}) {
    std::vector<int> values = random_vector<int>(count);
    const std::vector<byte> keys = random_vector<byte>(count, 2);
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);

    auto device_keys = cs::to_device(stream, keys);
    auto moved = cs::to_device(stream, order);
    cs::sort_by_key(stream, device_keys, moved);
    std::ranges::stable_sort(order, {}, [&](int i) { return keys[index64{i}]; });
    CHECK(cs::to_host(stream, moved) == order);
    CHECK(std::ranges::is_sorted(cs::to_host(stream, device_keys)));

    auto first = cs::to_device(stream, values);
    auto second = first.clone(stream);
    moved = first.clone(stream);
    cs::sort(stream, first, by_low_bits{});
    cs::sort_by_key(stream, second, moved, by_low_bits{});
    std::ranges::stable_sort(values, by_low_bits{});
    CHECK(cs::to_host(stream, first) == values);
    CHECK(cs::to_host(stream, second) == values);
    CHECK(cs::to_host(stream, moved) == values);
  }
}

TEST_CASE("a captured selection and sort own their scratch memory and the predicate's views") {
  const cs::stream stream;
  cs::trim_device_pool(cs::device::current());
  const index64 before = bytes_in_use();
  {
    constexpr int count = 200'003;
    std::vector<byte> marks = random_vector<byte>(256);
    for (byte& mark : marks) mark &= 1;
    auto device_marks = cs::to_device(stream, marks);
    cs::device_buffer<byte> in(stream, count);
    cs::device_buffer<byte> out(stream, count);
    cs::device_object<index64> kept(stream, -1);
    const cs::graph_exec exec = cs::capture(stream, [&](cs::recorder& rec) {
                                  cs::sort(rec, in);
                                  cs::select_if(rec, in, out, kept, marked{device_marks});
                                }).instantiate();
    device_marks = {};
    for (const unsigned seed : {3U, 4U}) {
      // These buffers would reuse any memory that the graph had released too early.
      const cs::device_buffer<byte> small(stream, 256, 1);
      const cs::device_buffer<byte> large(stream, count, 9);
      std::vector<byte> values = random_vector<byte>(count, seed);
      cs::copy(stream, values, in);
      exec.launch(stream);
      std::ranges::sort(values);
      std::erase_if(values, [&](byte value) { return marks[value] == 0; });
      CHECK(cs::to_host(stream, out.subspan(0, cs::to_host(stream, kept))) == values);
      CHECK(all_equal(cs::to_host(stream, large), byte{9}));
    }
  }
  cs::trim_device_pool(cs::device::current());
  CHECK(bytes_in_use() == before);
}

TEST_CASE("the algorithms accept a trusted functor, and index64 keys") {
  const cs::stream stream;
  std::vector<int> values = random_vector<int>(1000);
  const int limit = values[0];
  const auto in = cs::to_device(stream, values);
  auto keys = cs::to_device(stream, std::vector<index64>(values.begin(), values.end()));
  cs::sort(stream, keys);
  cs::device_buffer<int> out(stream, in.size(), -1);
  cs::device_object<index64> kept(stream, -1);
  cs::select_if(stream, in, out, kept, cs::unsafe::trust(above(limit)));

  std::vector<index64> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  CHECK(cs::to_host(stream, keys) == sorted);
  std::erase_if(values, [&](int value) { return value <= limit; });
  CHECK(cs::to_host(stream, out.subspan(0, cs::to_host(stream, kept))) == values);
}

TEST_CASE("the algorithms check their ranges") {
  const cs::stream stream;
  cs::device_buffer<byte> bytes(stream, 8, 1);
  cs::device_buffer<int> words(stream, 8, 1);
  cs::device_buffer<std::int64_t> sums(stream, 8, 0);
  cs::device_object<index64> kept(stream, 0);
  CHECK_REFUSED("length 8, needed 1", cs::reduce(stream, bytes, sums));
  CHECK_REFUSED("overlap", cs::reduce(stream, sums, sums.subspan(5, 1)));
  CHECK_REFUSED("length 7, needed 8", cs::inclusive_scan(stream, bytes, sums.subspan(1)));
  CHECK_REFUSED("overlap", cs::exclusive_scan(stream, sums.subspan(0, 4), sums.subspan(1, 4)));
  CHECK_REFUSED("overlap", cs::select_if(stream, bytes, bytes, kept, marked{}));
  CHECK_REFUSED("length 7, needed 8", cs::sort_by_key(stream, bytes, words.subspan(1)));
  const cs::device_span<byte> stale = bytes;
  bytes = {};
  CHECK_REFUSED("owner has been destroyed", cs::sort(stream, stale));
}

TEST_CASE("an error that the caller handled earlier does not make an algorithm fail" *
          UNSANITIZED) {
  const cs::stream stream;
  const cs::device_buffer<byte> bytes(stream, 1 << 20, 1);
  cs::device_buffer<std::int64_t> sum(stream, 1, 0);
  void* block = nullptr;
  CHECK(cudaMalloc(&block, std::size_t{1} << 50) == cudaErrorMemoryAllocation);
  cs::reduce(stream, bytes, sum);
  CHECK(cs::to_host(stream, sum)[0] == 1 << 20);
}

TEST_CASE("the algorithms work on more than 2^32 elements" * UNSANITIZED) {
  const index64 count = (index64{1} << 32) + (1 << 26) + 5;
  if (cs::device::current().free_memory() < 4 * count) return not_run("it needs 17 GiB");
  const cs::stream stream;
  cs::device_buffer<byte> values(stream, count);
  cs::device_buffer<byte> out(stream, count, 0);
  cs::device_object<unsigned> wrong(stream, 0);
  cs::device_object<std::int64_t> sum(stream, -1);
  cs::device_object<index64> kept(stream, -1);
  const auto is = [&](cs::device_span<const byte> seen, outcome expected) {
    cs::fill(stream, wrong, 0);
    cs::launch(stream, cs::occupy(), count_wrong, seen, expected, wrong);
    return cs::to_host(stream, wrong) == 0;
  };
  cs::launch(stream, cs::occupy(), write_sawtooth, values);
  CHECK_FALSE(is(values, outcome::sorted));

  cs::inclusive_scan(stream, values, out);
  CHECK(is(out, outcome::scanned));

  cs::device_buffer<byte> marks(stream, 256, 1);
  cs::fill(stream, marks.subspan(0, 1), 0);
  cs::select_if(stream, values, out, kept, marked{marks});
  const index64 nonzero = count - cs::ceil_div(count, period);
  CHECK(cs::to_host(stream, kept) == nonzero);
  CHECK(is(out.subspan(0, nonzero), outcome::without_zeros));

  cs::sort(stream, values);
  CHECK(is(values, outcome::sorted));
  cs::reduce(stream, values, sum);
  CHECK(cs::to_host(stream, sum) == sawtooth_sum(count));
}
