// Atomic views, bounded appends, and published values.
#include <cudasafe/kernel.hpp>
#include <numeric>

#include "support/gpu.hpp"

namespace {

__global__ void combine(cs::device_span<const int> values, cs::atomic_span32<int> ints,
                        cs::atomic_span<float> reals,
                        cs::atomic_view<cs::device_mdspan<unsigned long long, cs::dims<2>>> table) {
  for (const cs::index64 i : cs::grid_stride(values.size())) {
    const int value = values[i];
    ints[0] += value;
    ints[1] -= value;
    ints[2].fetch_min(value);
    ints[3].fetch_max(value);
    ints[4].fetch_or(value);
    ints[5].fetch_and(value | 15);
    ints[6].fetch_xor(value);
    for (int seen = ints[7].load(); !ints[7].compare_exchange(seen, seen + 2);) {
    }
    reals[0] += 0.5f;
    reals[1].fetch_max(static_cast<float>(value));
    reals[2].fetch_min(static_cast<float>(value));
    ++table(value & 1, 1);
  }
}

struct tickets {
  cs::atomic_span<int> next;
  cs::device_span<int> taken;
};
__global__ void take_tickets(tickets given) { given.taken[cs::thread_index()] = given.next[0]++; }
__global__ void swap_in(cs::atomic_span<int> value) { value[0].store(value[0].exchange(9) + 1); }
__global__ void count_from(cs::noalias_span<const int> /*in*/, cs::atomic_span<int> /*out*/) {}

__global__ void split(cs::index64 count, cs::appender<int> evens, cs::appender<int> odds,
                      cs::atomic_span<int> refused) {
  for (const cs::index64 i : cs::grid_stride(count)) {
    if (!(i % 2 == 0 ? evens : odds).push(cs::narrow<int>(i))) ++refused[0];
  }
}

// A chained scan. The ticket makes sure that a block waits only for blocks that have started.
__global__ void chain(cs::atomic_span<int> next, cs::device_span<cs::published<int>> totals,
                      cs::device_span<int> notes, cs::device_span<int> out) {
  const cs::index64 block_number = next[0]++;
  const int own = cs::narrow<int>(block_number) + 1;
  notes[block_number] = 3 * own;
  const int before = block_number == 0 ? 0 : totals[block_number - 1].acquire();
  totals[block_number].publish(before + own);
  const bool complete = block_number == 0 || notes[block_number - 1] == 3 * (own - 1);
  out[block_number] = complete ? *totals[block_number].try_acquire() : -1;
}

__global__ void peek(cs::device_span<const cs::published<int>> totals, cs::device_span<int> out) {
  out[0] = totals[0].try_acquire().value_or(-5);
}

}  // namespace

TEST_CASE("every operation of an atomic view is atomic") {
  const cs::stream stream;
  std::vector<int> values = random_vector<int>(3001);
  std::vector<int> expected{0, 0, INT32_MAX, INT32_MIN, 0, -1, 0, 0};
  auto ints = cs::to_device(stream, expected);
  std::vector<unsigned long long> parities(4);
  for (int& value : values) {
    value = value % 10'000 & ~64;
    expected = {expected[0] + value,          expected[1] - value, std::min(expected[2], value),
                std::max(expected[3], value), expected[4] | value, expected[5] & (value | 15),
                expected[6] ^ value,          expected[7] + 2};
    ++parities[2 * (value & 1) + 1];
  }
  cs::device_buffer<float> reals(stream, 3, 0.0f);
  cs::device_mdarray<unsigned long long, cs::dims<2>> table(stream, {2, 2}, 0);
  cs::launch(stream, {cs::blocks{4}, cs::threads{64}}, combine, cs::to_device(stream, values), ints,
             reals, table);
  CHECK(cs::to_host(stream, ints) == expected);
  CHECK(cs::to_host(stream, reals) ==
        std::vector{1500.5f, static_cast<float>(expected[3]), static_cast<float>(expected[2])});
  CHECK(cs::to_host(stream, table) == parities);
}

TEST_CASE("an atomic view takes an object, is tracked in a struct, and counts as a writer") {
  const cs::stream stream;
  cs::device_object<int> single(stream, 4);
  cs::launch(stream, one_thread, swap_in, single);
  CHECK(cs::to_host(stream, single) == 5);

  cs::device_buffer<int> next(stream, 1, 0);
  cs::device_buffer<int> taken(stream, 1024, -1);
  const tickets given{next, taken};
  cs::launch(stream, cs::cover(1024), take_tickets, given);
  std::vector<int> got = cs::to_host(stream, taken);
  std::ranges::sort(got);
  std::vector<int> expected(1024);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(got == expected);
  CHECK_REFUSED("overlaps", cs::launch(stream, one_thread, count_from, next, next));
  next = {};
  CHECK_REFUSED("has been destroyed", cs::launch(stream, cs::cover(1024), take_tickets, given));
}

TEST_CASE("an append buffer keeps what fits, and reports the rest") {
  const cs::stream stream;
  cs::append_buffer<int> evens(stream, 500);
  cs::append_buffer<int> odds(stream, 100);
  cs::device_object<int> refused(stream, 0);
  cs::launch(stream, cs::cover(1000), split, 1000, evens, odds, refused);
  std::vector<int> got = cs::to_host(stream, evens.items(stream));
  std::ranges::sort(got);
  std::vector<int> expected(500);
  for (int i = 0; i < 500; ++i) expected[i] = 2 * i;
  CHECK(got == expected);
  CHECK(cs::to_host(stream, refused) == 400);
  CHECK(odds.pushes(stream) == 500);
  CHECK_REFUSED("appended 500, capacity 100", odds.items(stream));

  odds.clear(stream);
  CHECK(odds.items(stream).empty());
  cs::launch(stream, one_thread, split, 2, evens, odds, refused);
  CHECK(cs::to_host(stream, odds.items(stream)) == std::vector{1});
}

TEST_CASE("a published value arrives with the writes that came before it") {
  constexpr int count = 2000;
  const cs::stream stream;
  cs::device_buffer<cs::published<int>> totals(stream, count, cs::published<int>{});
  cs::device_buffer<int> notes(stream, count, -1);
  cs::device_buffer<int> out(stream, count, -1);
  cs::launch(stream, one_thread, peek, totals, out);
  CHECK(cs::to_host(stream, out)[0] == -5);

  cs::launch(stream, {cs::blocks{count}, cs::threads{1}}, chain,
             cs::device_buffer<int>(stream, 1, 0), totals, notes, out);
  std::vector<int> expected(count);
  for (int i = 0; i < count; ++i) expected[i] = (i + 1) * (i + 2) / 2;
  CHECK(cs::to_host(stream, out) == expected);
}
