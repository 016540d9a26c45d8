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
