// Tests transfers of part of a tile, and of tiles that fill shared memory.
#include "tma/reference.hpp"

namespace {

using part_tile = tma::swizzled_tile<int, 16, 64>;
using tall_tile = tma::swizzled_tile<int, 64, 64>;
using part_map = tma::tensor_map<tma::tiled, part_tile>;

// Gathers four pages into one tile, and stores its quarters in reverse.
template <bool Stacked>
__global__ void gather_pages(const __grid_constant__ part_map pages,
                             cs::device_span<const int> numbers,
                             const __grid_constant__ tma::store_map<tall_tile> whole,
                             const __grid_constant__ tma::store_map<part_tile> reversed) {
  const int order[] = {numbers[0], numbers[1], numbers[2], numbers[3]};
  const auto store = [&](tma::tile_view<tall_tile> tile) {
    tma::store(tile, tma::tile_at(whole, {0, 0}));
    for (int i = 0; i < 4; ++i) tma::store(tile.sub<16, 64>(i), tma::tile_at(reversed, {3 - i, 0}));
  };
  if constexpr (Stacked) {
    __shared__ tma::stages<1, tall_tile> stages;
    const tma::pipeline pipeline(stages, 1);
    auto producer = pipeline.make_producer();
    auto consumer = pipeline.make_consumer();
    producer.load(tma::stacked<4>([&](int i) { return tma::tile_at(pages, {order[i], 0}); }));
    const auto [tile] = consumer.wait();
    store(tile);
  } else {
    __shared__ tall_tile tile;
    __shared__ tma::barrier_state state;
    tma::barrier barrier(state);
    for (int i = 0; i < 4; ++i)
      barrier.load(tile.sub<16, 64>(i), tma::tile_at(pages, {order[i], 0}));
    barrier.wait();
    store(tile.view());
  }
}

__global__ void store_rows(const __grid_constant__ tma::store_map<part_tile> out, int first,
                           int end, bool pipelined) {
  const auto fill = [](tma::tile_view<part_tile> tile) {
    for (const index64 i : cs::block_stride(16 * 64)) element_of(tile, i) = cs::narrow<int>(i);
  };
  if (pipelined) {
    __shared__ tma::store_stages<2, part_tile> stages;
    tma::store_pipeline(stages, tma::team())
        .store(tma::limit_rows(tma::tile_from(out, {first, 0}), end), fill);
    return;
  }
  __shared__ part_tile tile;
  fill(tile.view());
  tma::store(tile, tma::limit_rows(tma::tile_from(out, {first, 0}), end));
}

using kib_tile = tma::swizzled_tile<int, 8, 32>;
struct all_of_shared_memory {
  kib_tile tiles[227];
};

__global__ void fill_shared_memory(const __grid_constant__ tma::store_map<kib_tile> out,
                                   cs::shared_ref<all_of_shared_memory> shared) {
  for (int i = 0; i < 227; ++i) element_of(shared->tiles[i].view(), threadIdx.x) = i;
  for (int i = 0; i < 227; ++i) tma::store(shared->tiles[i], tma::tile_at(out, {i, 0}));
}

}  // namespace

TEST_CASE("loads go into, and stores come from, part of a tile") {
  const cs::stream stream;
  padded_tensor<int, 2> pages(stream, {90, 64});
  const std::vector order{4, 0, 5, 2};
  const auto numbers = cs::to_device(stream, order);
  for (const auto kernel : {gather_pages<false>, gather_pages<true>}) {
    cs::device_mdarray<int, cs::dims<2>> whole(stream, {64, 64}, -1);
    cs::device_mdarray<int, cs::dims<2>> reversed(stream, {64, 64}, -1);
    cs::launch(stream, {cs::blocks{1}, cs::threads{32}}, kernel, part_map(pages.view()), numbers,
               tma::store_map<tall_tile>(whole), tma::store_map<part_tile>(reversed));
    std::vector<int> expected;
    std::vector<int> expected_reversed;
    for (std::size_t i = 0; i < 4096; ++i) {
      expected.push_back(pages.loaded({index64{order[i / 1024]} * 16 + i / 64 % 16, i % 64}));
      expected_reversed.push_back(
          pages.loaded({index64{order[3 - i / 1024]} * 16 + i / 64 % 16, i % 64}));
    }
    CHECK(cs::to_host(stream, whole) == expected);
    CHECK(cs::to_host(stream, reversed) == expected_reversed);
  }
}

TEST_CASE("a store with a row limit leaves the other rows alone") {
  const cs::stream stream;
  for (const int first : {0, 3, 15, 30}) {
    for (const int end : {-1, 3, 4, 16, 19, 26, 100}) {
      for (const bool pipelined : {false, true}) {
        INFO("rows from ", first, " to ", end);
        padded_tensor<int, 2> out(stream, {24, 44});
        cs::launch(stream, one_block, store_rows, tma::store_map<part_tile>(out.view()), first, end,
                   pipelined);
        for (int i = 0; i < 16 * 64 && first + i / 64 < end; ++i) {
          if (int* const element = out.at({first + i / 64, i % 64})) *element = i;
        }
        CHECK(cs::to_host(stream, out.buffer) == out.values);
      }
    }
  }
}

TEST_CASE("tiles can fill all 227 KiB of a block's shared memory" * UNSANITIZED) {
  const cs::stream stream;
  cs::device_mdarray<int, cs::dims<2>> out(stream, {227 * 8, 32}, -1);
  cs::launch(stream, {cs::blocks{1}, cs::threads{256}}, fill_shared_memory,
             tma::store_map<kib_tile>(out), cs::shared<all_of_shared_memory>());
  std::vector<int> expected(out.size());
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = static_cast<int>(i / 256);
  CHECK(cs::to_host(stream, out) == expected);
}
