// Tests reductions, bulk copies, arrays of maps, sub-tiles and store pipelines.
#include <optional>

#include "reference.hpp"

namespace {

template <class T>
using small_tile = tma::swizzled_tile<T, 8, 32>;

template <class T, tma::reduction Reduction>
__global__ void reduce_all(const __grid_constant__ tma::store_map<small_tile<T>> map,
                           cs::device_span<const T> in) {
  __shared__ small_tile<T> tile;
  for (const index64 i : cs::block_stride(256))
    element_of(tile.view(), i) = in[cs::block_index() * 256 + i];
  tma::reduce<Reduction>(tile, tma::tile_at(map, {0, 0}));
}

template <class T, tma::reduction Reduction, class Combine>
void check_reduction(Combine combine) {
  const cs::stream stream;
  std::mt19937 random(1);
  std::vector<T> values(256 * 5);
  for (T& value : values) value = static_cast<T>(static_cast<int>(random() % 40) - 20);
  std::vector<T> expected(values.begin(), values.begin() + 256);
  auto all = cs::to_device(stream, values);
  const tma::store_map<small_tile<T>> map(cs::as_mdspan(all.subspan(0, 256), {8, 32}));
  cs::launch(stream, {cs::blocks{4}, cs::threads{64}}, reduce_all<T, Reduction>, map,
             all.subspan(256, 1024));
  for (std::size_t i = 256; i < values.size(); ++i)
    expected[i % 256] = combine(expected[i % 256], values[i]);
  CHECK(cs::to_host(stream, all.subspan(0, 256)) == expected);
}

// Waits once for two loads, and then reuses the barrier to load what the block has just stored.
__global__ void bulk_twice(cs::device_span<const int> in, cs::device_span<int> middle,
                           cs::device_span<int> out) {
  __shared__ tma::tile<int, cs::extents<512>> tiles[2];
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
  if (threadIdx.x == 0) tma::prefetch(tma::bulk(in));
  barrier.load(tiles[0], tma::bulk(in.subspan(0, 512), tma::cache::evict_last));
  barrier.load(tiles[1], tma::bulk(in.subspan(512)));
  barrier.wait();
  for (const index64 i : cs::block_stride(in.size() - 512)) tiles[0](i) += tiles[1](i);
  tma::store(tiles[0], tma::bulk(middle));
  barrier.load(tiles[1], tma::bulk(middle));
  barrier.wait();
  tma::store(tiles[1], tma::bulk(out));
}

using int_map = tma::store_map<small_tile<int>>;

__device__ __noinline__ void dump_through(tma::map_ref<int_map> map, cs::device_span<int> out) {
  __shared__ small_tile<int> tile;
  if (threadIdx.x == 0) tma::prefetch(map);
  load_and_dump(tile, tma::tile_at(map, {map->tile_counts()[0] - 1, 0}), out);
}

struct group {
  int_map extra;
  tma::map_span<int_map> maps;
};

__global__ void last_tiles(const __grid_constant__ group given, cs::device_span<int> out) {
  const tma::map_ref<int_map> map =
      blockIdx.x < given.maps.size() ? given.maps[blockIdx.x] : tma::map_ref<int_map>(given.extra);
  dump_through(map, out.subspan(cs::block_index() * 256, 256));
}

// Uses signed 64-bit maps in global memory for a bitwise reduction, which needs the unsigned
// encoding, and for a min, which needs the signed one.
__global__ void flip_then_cap(tma::map_span<tma::store_map<small_tile<long long>>> maps,
                              cs::device_span<const long long> in) {
  __shared__ tma::store_stages<1, small_tile<long long>> stages;
  tma::store_pipeline out(stages);
  const auto write = [&](auto tile) {
    for (const index64 i : cs::block_stride(256)) element_of(tile, i) = in[i];
  };
  if (blockIdx.x == 0) {
    out.reduce<tma::reduction::bit_xor>(tma::tile_at(maps[0], {0, 0}), write);
  } else {
    out.reduce<tma::reduction::min>(tma::tile_at(maps[1], {0, 0}), write);
  }
}

// Each iteration constructs three barriers on one state: one that loads nothing, and two whose
// lifetimes overlap. In half of the threads, only the destructor waits for the last load.
__global__ void remake_barriers(const __grid_constant__ int_map map, cs::device_span<int> out) {
  __shared__ small_tile<int> tile;
  __shared__ tma::barrier_state state;
  for (index64 i = 0; i < map.tile_counts()[0]; i += 2) {
    {
      const tma::barrier idle(state);
    }
    tma::barrier first(state);
    first.load(tile, tma::tile_at(map, {i, 0}));
    first.wait();
    for (const index64 j : cs::block_stride(256)) out[i * 256 + j] = element_of(tile.view(), j);
    tma::barrier second(state);
    second.load(tile, tma::tile_at(map, {i + 1, 0}));
    if (threadIdx.x >= 64) continue;
    second.wait();
    for (index64 j = threadIdx.x; j < 256; j += 64)
      out[(i + 1) * 256 + j] = element_of(tile.view(), j);
  }
}

using wide_tile = tma::swizzled_tile<float, 16, 64>;

// Two teams each store their own rows, and write them as vectors through sub-tiles.
template <std::size_t Stages>
__global__ void store_many(const __grid_constant__ tma::store_map<wide_tile> map, int trips) {
  __shared__ tma::store_stages<Stages, wide_tile> stages[2];
  const int side = tma::warp_index() / 2;
  const tma::team team = tma::team::warps(2 * side, 2);
  tma::store_pipeline out(stages[side], team);
  for (int trip = 0; trip < trips; ++trip) {
    out.store(tma::tile_at(map, {2 * trip + side, 0}), [&](tma::tile_view<wide_tile> tile) {
      for (int part = 0; part < 4; ++part) {
        const int row = part / 2 * 8 + team.thread_rank() / 8;
        const int column = part % 2 * 32 + team.thread_rank() % 8 * 4;
        const auto first = static_cast<float>(((2 * trip + side) * 16 + row) * 64 + column);
        tile.sub<8, 32>(part / 2, part % 2)
            .as<float4>(team.thread_rank() / 8, team.thread_rank() % 8) = {first, first + 1,
                                                                           first + 2, first + 3};
      }
    });
  }
}

// Leaves shared memory as if each of two teams were waiting on the other's barrier.
__global__ void leave_notices() {
  __shared__ volatile unsigned words[1024];
  words[threadIdx.x] = 0x1111'2222;
}

__global__ void sync_two_teams(cs::device_span<int> arrivals, unsigned delay) {
  const int side = tma::warp_index() / 4;
  const tma::team team = tma::team::warps(4 * side, 4);
  for (const long long start = clock64(); side == 1 && clock64() - start < delay;) {
  }
  team.sync();
  if (team.thread_rank() == 0) atomicAdd(&arrivals[0], 1);
}

}  // namespace

TEST_CASE("teams on their own barriers never collide, whatever shared memory held") {
  const cs::stream stream;
  const int blocks = stream.device().multiprocessors();
  cs::device_buffer<int> arrivals(stream, 1, 0);
  constexpr int rounds = 200;
  for (unsigned delay = 0; delay < rounds; ++delay) {
    cs::launch(stream, {cs::blocks{2 * blocks}, cs::threads{1024}}, leave_notices);
    cs::launch(stream, {cs::blocks{blocks}, cs::threads{256}}, sync_two_teams, arrivals, delay);
  }
  CHECK(cs::to_host(stream, arrivals)[0] == 2 * rounds * blocks);
}

TEST_CASE("reductions combine the tiles of several blocks") {
  using enum tma::reduction;
  check_reduction<float, add>(std::plus<>());
  check_reduction<__nv_bfloat16, add>(std::plus<>());
  check_reduction<int, min>([](int a, int b) { return std::min(a, b); });
  check_reduction<unsigned, max>([](unsigned a, unsigned b) { return std::max(a, b); });
  check_reduction<std::uint64_t, bit_and>(std::bit_and<>());
  check_reduction<unsigned, bit_or>(std::bit_or<>());
  check_reduction<int, bit_xor>(std::bit_xor<>());
}

TEST_CASE("signed 64-bit integers take bitwise reductions, and keep their sign in the others") {
  using enum tma::reduction;
  check_reduction<std::int64_t, bit_and>(std::bit_and<>());
  check_reduction<std::int64_t, bit_or>(std::bit_or<>());

  const cs::stream stream;
  const auto operand = random_vector<long long>(256, 1);
  auto expected = random_vector<long long>(512, 2);
  auto values = cs::to_device(stream, expected);
  using map = tma::store_map<small_tile<long long>>;
  const std::vector<map> maps{map(cs::as_mdspan(values.subspan(0, 256), {8, 32})),
                              map(cs::as_mdspan(values.subspan(256, 256), {8, 32}))};
  const tma::map_array<map> array(stream, maps);
  cs::launch(stream, {cs::blocks{2}, cs::threads{64}}, flip_then_cap, array,
             cs::to_device(stream, operand));
  for (int i = 0; i < 256; ++i) {
    expected[i] ^= operand[i];
    expected[256 + i] = std::min(expected[256 + i], operand[i]);
  }
  CHECK(cs::to_host(stream, values) == expected);
}

TEST_CASE("barriers are made again and again on one state") {
  const cs::stream stream;
  const std::vector<int> values = random_vector<int>(index64{160} * 32);
  auto in = cs::to_device(stream, values);
  cs::device_buffer<int> out(stream, values.size(), -1);
  cs::launch(stream, one_block, remake_barriers, int_map(cs::as_mdspan(in, {160, 32})), out);
  CHECK(cs::to_host(stream, out) == values);
}

TEST_CASE("bulk copies, with a ragged end") {
  const cs::stream stream;
  std::vector<int> values = random_vector<int>(512 + 100);
  for (int& value : values) value /= 4;
  cs::device_buffer<int> middle(stream, 512, -1);
  cs::device_buffer<int> out(stream, 520, -1);
  cs::launch(stream, one_block, bulk_twice, cs::to_device(stream, values), middle,
             out.subspan(4, 512));
  std::vector<int> expected(520, -1);
  for (int i = 0; i < 512; ++i) expected[i + 4] = values[i] + (i < 100 ? values[512 + i] : 0);
  CHECK(cs::to_host(stream, out) == expected);
}

TEST_CASE("an array of maps keeps its tensors, and works where other maps lay before") {
  const cs::stream stream;
  for (int round = 0; round < 3; ++round) {
    std::vector<cs::device_mdarray<int, cs::dims<2>>> tensors;
    std::vector<int_map> maps;
    std::vector<int> expected;
    for (int i = 0; i < 4; ++i) {
      maps.emplace_back(
          tensors.emplace_back(stream, cs::coords{8 * (i + round + 1), 32}, 10 * round + i));
      expected.insert(expected.end(), 256, 10 * round + i);
    }
    const tma::map_array<int_map> array(stream, std::span(maps).first(3));
    tensors.erase(tensors.begin(), tensors.begin() + 3);
    cs::device_buffer<int> out(stream, 4 * 256, -1);
    cs::launch(stream, {cs::blocks{4}, cs::threads{64}}, last_tiles, group{maps[3], array}, out);
    CHECK(cs::to_host(stream, out) == expected);
  }
}

TEST_CASE("store pipelines of two teams") {
  const cs::stream stream;
  for (const auto kernel : {store_many<1>, store_many<3>}) {
    for (const int trips : {0, 1, 50}) {
      cs::device_mdarray<float, cs::dims<2>> out(stream, {32 * 50, 64}, -1);
      cs::launch(stream, one_block, kernel, tma::store_map<wide_tile>(out), trips);
      std::vector<float> expected(out.size(), -1);
      for (int i = 0; i < trips * 32 * 64; ++i) expected[i] = static_cast<float>(i);
      CHECK(cs::to_host(stream, out) == expected);
    }
  }
}
