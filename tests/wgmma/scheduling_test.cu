// Tests how work is divided: roles among warps, and tiles among blocks.
#include <cudasafe/wgmma.hpp>

#include "tma/reference.hpp"

namespace {

namespace wgmma = cs::wgmma;

__global__ void count_tiles(const __grid_constant__ wgmma::tile_scheduler scheduler,
                            cs::device_mdspan<int, cs::dims<2>> visits) {
  for (const auto [i, j] : scheduler) {
    if (i < visits.extent(0) && j < visits.extent(1)) atomicAdd(&visits(i, j), 1);
  }
}

// Counts the threads that run each role. It uses the British spellings, which must keep working.
__global__ void __launch_bounds__(wgmma::specialised_threads<1>, 1)
    count_roles(cs::device_span<int> threads) {
  wgmma::specialise<1>([&] { atomicAdd(&threads[0], 1); },
                       [&](wgmma::warpgroup& /*group*/) { atomicAdd(&threads[1], 1); });
}

__global__ void count_tiles_of(cs::device_span<const int> counts,
                               cs::device_mdspan<int, cs::dims<2>> visits) {
  for (const auto [i, j] : wgmma::tile_scheduler({counts[0], counts[1]}))
    atomicAdd(&visits(i, j), 1);
}

// Adds one more than its group's number to each row of each tile.
__global__ void count_group_rows(cs::device_span<const int> ends,
                                 cs::device_mdspan<int, cs::dims<2>> visits) {
  const auto [rows, columns] = visits.shape();
  const wgmma::group_scheduler<128> scheduler(ends, columns, rows);
  for (const auto [group, first_row, end_row, column] : scheduler) {
    const index64 row = first_row + threadIdx.x;
    if (row < end_row) atomicAdd(&visits(row, column), cs::narrow<int>(group + 1));
  }
}

// Each turn appends its warpgroup's number to a list, with no atomics.
__global__ void take_turns(cs::device_span<int> order) {
  __shared__ wgmma::turn_state<3> state;
  __shared__ int taken;
  if (threadIdx.x == 0) taken = 0;
  wgmma::turns turns(state);
  const wgmma::warpgroup group;
  for (index64 round = 0; round < order.size() / 3; ++round) {
    if ((round + group.index()) % 4 == 0) __nanosleep(3000);
    const wgmma::turn turn = turns.wait(group);
    if (group.team().thread_rank() == round * 37 % 128) order[index64{taken++}] = group.index();
  }
}

struct derived_order : wgmma::tile_order {
  explicit derived_order(const cs::coords<2>& tiles) : tile_order(tiles) {}
};
static_assert(std::is_same_v<wgmma::tile_order, wgmma::tile_scheduler> &&
              std::is_constructible_v<derived_order, cs::coords<2>>);

}  // namespace

TEST_CASE("specialise runs one producer warp and whole consumer warpgroups") {
  const cs::stream stream;
  cs::device_buffer<int> threads(stream, 2, 0);
  cs::launch(stream, {cs::blocks{1}, cs::threads{wgmma::specialized_threads<1>}}, count_roles,
             threads);
  CHECK(cs::to_host(stream, threads) == std::vector{32, 128});
}

TEST_CASE("a tile scheduler assigns each tile once") {
  const cs::stream stream;
  for (const cs::coords<2> tiles : {cs::coords{1, 1}, cs::coords{37, 5}, cs::coords{301, 77}}) {
    for (const cs::coords<2> cluster : {cs::coords{1, 1}, cs::coords{2, 1}, cs::coords{2, 4}}) {
      cs::device_mdarray<int, cs::dims<2>> visits(stream, tiles, 0);
      const wgmma::tile_scheduler scheduler(tiles, cluster);
      cs::launch(stream, scheduler.grid(cs::threads{1}), count_tiles, scheduler, visits);
      CHECK(all_equal(cs::to_host(stream, visits), 1));
    }
  }
}

TEST_CASE("a tile scheduler takes its counts in braces") {
  const wgmma::tile_scheduler scheduler({2, 3});
  CHECK(scheduler.tile(5, 0) == cs::coords{1, 2});
}

TEST_CASE("a kernel builds its own tile scheduler") {
  const cs::stream stream;
  const auto counts = cs::to_device(stream, std::vector{37, 5});
  cs::device_mdarray<int, cs::dims<2>> visits(stream, {37, 5}, 0);
  cs::launch(stream, {cs::blocks{7}, cs::threads{1}}, count_tiles_of, counts, visits);
  CHECK(all_equal(cs::to_host(stream, visits), 1));
}

TEST_CASE("a group scheduler assigns each row of each group once") {
  const cs::stream stream;
  const std::vector ends{0, 1, 129, 129, 257, 5000, 5003};
  const auto device_ends = cs::to_device(stream, ends);
  std::vector<int> expected(5010 * 3UL);
  for (int i = 0; i < ends.back() * 3; ++i)
    expected[index64{i}] =
        static_cast<int>(std::ranges::upper_bound(ends, i / 3) - ends.begin()) + 1;
  for (const int blocks : {1, 7, 500}) {
    cs::device_mdarray<int, cs::dims<2>> visits(stream, {5010, 3}, 0);
    cs::launch(stream, {cs::blocks{blocks}, cs::threads{128}}, count_group_rows, device_ends,
               visits);
    CHECK(cs::to_host(stream, visits) == expected);
  }
}

TEST_CASE("warpgroups take turns in order") {
  const cs::stream stream;
  cs::device_buffer<int> order(stream, 300, -1);
  cs::launch(stream, {cs::blocks{1}, cs::threads{384}}, take_turns, order);
  std::vector<int> expected(300);
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = static_cast<int>(i % 3);
  CHECK(cs::to_host(stream, order) == expected);
}
