// Tests tiled loads and stores for each rank, element type and swizzle, and at the edges of
// tensors.
#include <array>

#include "reference.hpp"

namespace {

template <class Map>
using tile_of = Map::tile_type;

template <class Map>
__global__ void load_one(const __grid_constant__ Map map, cs::coords<Map::rank()> first,
                         cs::shared_ref<tile_of<Map>> tile,
                         cs::device_span<typename Map::value_type> out) {
  load_and_dump(*tile, tma::tile_from(map, first), out);
}

template <class Map>
__global__ void store_one(const __grid_constant__ Map map, cs::coords<Map::rank()> number,
                          cs::shared_ref<tile_of<Map>> tile,
                          cs::device_span<const typename Map::value_type> in) {
  for (const index64 i : cs::block_stride(in.size())) element_of(tile->view(), i) = in[i];
  tma::store(*tile, tma::tile_at(map, number, tma::cache::evict_first));
}

// `axes` and `steps` repeat the map's options for the reference.
template <class Map>
void check_map(const cs::coords<Map::rank()>& shape, std::vector<std::size_t> axes = {},
               std::vector<int> steps = {1, 1, 1, 1, 1}) {
  using tile = tile_of<Map>;
  using value = Map::value_type;
  constexpr std::size_t rank = Map::rank();
  for (std::size_t i = axes.size(); i < tile::rank(); ++i) axes.push_back(rank - tile::rank() + i);
  const auto position_of = [&](cs::coords<rank> first, int number) {
    for (std::size_t i = 0; i < tile::rank(); ++i)
      first[axes[i]] += position_in<tile>(number)[i] * steps[i];
    return first;
  };
  cs::coords<rank> span;
  for (std::size_t axis = 0; axis < rank; ++axis) span[axis] = 1;
  for (std::size_t i = 0; i < tile::rank(); ++i) span[axes[i]] = tile::extent(i) * steps[i];

  const cs::stream stream;
  padded_tensor<value, rank> tensor(stream, shape);
  const Map map(tensor.view());
  std::mt19937 random(1);
  for (unsigned trial = 0; trial < 8; ++trial) {
    CAPTURE(trial);
    cs::coords<rank> first;
    cs::coords<rank> number;
    for (std::size_t axis = 0; axis < rank && trial > 0; ++axis) {
      first[axis] = random() % (shape[axis] + span[axis] / 2 + 1) - span[axis] / 2;
      number[axis] =
          trial == 1 ? (shape[axis] - 1) / span[axis] : random() % (shape[axis] / span[axis] + 1);
    }
    first[rank - 1] = first[rank - 1] / 16 * 16;

    std::vector<value> contents = random_vector<value>(size_of<tile>(), trial);
    auto buffer = cs::to_device(stream, contents);
    cs::launch(stream, one_block, store_one<Map>, map, number, cs::shared<tile>(), buffer);
    for (std::size_t axis = 0; axis < rank; ++axis) number[axis] *= span[axis];
    for (int i = 0; i < size_of<tile>(); ++i) {
      if (value* target = tensor.at(position_of(number, i))) *target = contents[i];
    }
    REQUIRE(same_bytes(cs::to_host(stream, tensor.buffer), tensor.values));

    cs::launch(stream, one_block, load_one<Map>, map, first, cs::shared<tile>(), buffer);
    for (int i = 0; i < size_of<tile>(); ++i) contents[i] = tensor.loaded(position_of(first, i));
    REQUIRE(same_bytes(cs::to_host(stream, buffer), contents));
  }
}

// Stores `values` to the last tile, adds them to it again, and loads it back into `values`.
template <class Map>
__global__ void double_last(const __grid_constant__ Map map, cs::device_span<unsigned> values) {
  __shared__ tile_of<Map> tile;
  cs::coords<Map::rank()> last;
  last[0] = map.tile_counts()[0] - 1;
  for (const index64 i : cs::block_stride(values.size())) element_of(tile.view(), i) = values[i];
  tma::store(tile, tma::tile_at(map, last));
  tma::reduce<tma::reduction::add>(tile, tma::tile_at(map, last));
  load_and_dump(tile, tma::tile_at(map, last), values);
}

// The tile is split into two boxes along its first axis, and the second would start beyond 2^31.
template <class Tile>
void check_last_tile(const cs::coords<Tile::rank()>& shape) {
  constexpr int row = size_of<Tile>() / Tile::extent(0);
  std::size_t free_bytes = 0;
  std::size_t all_bytes = 0;
  cs::check(cudaMemGetInfo(&free_bytes, &all_bytes));
  if (shape[0] * row * 5 > free_bytes) return not_run("too little free memory");
  const cs::stream stream;
  cs::device_buffer<unsigned> tensor(stream, shape[0] * row);
  const index64 inside = shape[0] % Tile::extent(0) * row;
  const auto tail = tensor.subspan(tensor.size() - inside - 4, inside + 4);
  cs::fill(stream, tail, 7U);
  std::vector<unsigned> values = random_vector<unsigned>(size_of<Tile>());
  auto buffer = cs::to_device(stream, values);
  using map = tma::store_map<Tile>;
  cs::launch(stream, one_block, double_last<map>, map(cs::as_mdspan(tensor, shape)), buffer);
  for (int i = 0; i < size_of<Tile>(); ++i) values[i] = i < inside ? 2 * values[i] : 0;
  CHECK(cs::to_host(stream, buffer) == values);
  values.resize(inside);
  values.insert(values.begin(), 4, 7U);
  CHECK(cs::to_host(stream, tail) == values);
}

template <class T, tma::swizzle Swizzle, std::size_t... Sizes>
using tile_with = tma::tile<T, cs::extents<Sizes...>, Swizzle>;
using enum tma::swizzle;

}  // namespace

TEST_CASE("ranks 1 to 5") {
  check_map<tma::store_map<tile_with<float, none, 1024>>>({2500});
  check_map<tma::store_map<tile_with<std::uint64_t, none, 2, 4, 4>>>({8, 16, 16});
  check_map<tma::store_map<tile_with<std::int16_t, none, 3, 2, 5, 24>>>({4, 5, 7, 56});
  check_map<tma::store_map<tile_with<std::uint8_t, bytes32, 2, 1, 3, 4, 32>>>({3, 2, 7, 9, 80});
}

TEST_CASE("every swizzle, with several panels and odd heights") {
  check_map<tma::store_map<tile_with<__half, bytes32, 13, 48>>>({30, 104});
  check_map<tma::store_map<tile_with<__nv_bfloat16, bytes64, 21, 96>>>({50, 200});
  check_map<tma::store_map<tile_with<double, bytes128, 19, 32>>>({40, 70});
  check_map<tma::store_map<tile_with<__nv_fp8_e4m3, bytes128, 64, 128>>>({100, 304});
}

TEST_CASE("tiles of more than 256 rows or columns, and larger than the tensor") {
  check_map<tma::store_map<tile_with<int, bytes64, 600, 16>>>({1300, 20});
  check_map<tma::store_map<tile_with<__nv_fp8_e5m2, none, 3, 528>>>({7, 1200});
  check_map<tma::store_map<tile_with<std::int64_t, none, 32, 32>>>({1, 2});
}

TEST_CASE("any axes, and steps") {
  check_map<tma::store_map<tile_with<float, bytes128, 16, 64>, 4, tma::axes<1, 3>>>({2, 40, 3, 64},
                                                                                    {1, 3});
  check_map<tma::store_map<tile_with<unsigned, none, 96, 4, 8>, 3, tma::steps<3, 2, 1>>>(
      {400, 11, 20}, {}, {3, 2, 1});
}

TEST_CASE("a tensor above 4 GiB" * UNSANITIZED) {
  using map = tma::store_map<tma::swizzled_tile<int, 8, 32>>;
  const cs::stream stream;
  constexpr index64 rows = (1 << 20) + 80;
  cs::device_mdarray<int, cs::dims<2>> tensor(stream, {rows, 1024}, 0);
  const auto values = random_vector<int>(256);
  auto buffer = cs::to_device(stream, values);
  cs::launch(stream, one_block, store_one<map>, map(tensor), cs::coords{rows / 8 - 1, 31},
             cs::shared<tile_of<map>>(), buffer);
  CHECK(cs::to_host(stream, cs::tile(tensor.view(), {8, 32}, {rows / 8 - 1, 31})) == values);
  cs::fill(stream, buffer, -1);
  cs::launch(stream, one_block, load_one<map>, map(tensor), cs::coords{rows - 8, 992},
             cs::shared<tile_of<map>>(), buffer);
  CHECK(cs::to_host(stream, buffer) == values);
}

TEST_CASE("the last tile of an axis of up to 2^31 elements" * UNSANITIZED) {
  constexpr index64 most = index64{1} << 31;
  for (const index64 extent : {most, most - 16}) {
    check_last_tile<tile_with<unsigned, none, 384>>({extent});
    check_last_tile<tile_with<unsigned, none, 384, 4>>({extent, 4});
  }
  cs::trim_device_pool(cs::device::current());
}

TEST_CASE("ordinary odd tensors are accepted") {
  using tile = tile_with<float, none, 2, 4>;
  using map = tma::tensor_map<tma::tiled, tile>;
  const cs::stream stream;
  const auto load = [&]<class Map>(const Map& source) {
    cs::device_buffer<float> out(stream, 8, -1);
    cs::launch(stream, one_block, load_one<Map>, source, cs::coords{0, 0}, cs::shared<tile>(), out);
    return cs::to_host(stream, out);
  };
  auto values = cs::to_device(stream, {1.0f, 2.0f, 3.0f, 4.0f, 5.0f});
  const cs::pinned_buffer<float> pinned(3, 6.0f);
  CHECK(load(map(cs::as_mdspan(values, {1, 3}, {7, 1}))) ==
        std::vector<float>{1, 2, 3, 0, 0, 0, 0, 0});
  CHECK(load(map(cs::as_mdspan(values, {2, 1}, {4, 9}))) ==
        std::vector<float>{1, 0, 0, 0, 5, 0, 0, 0});
  CHECK(load(map(cs::broadcast(cs::as_mdspan(pinned, {3}), {9, 3}))) ==
        std::vector<float>{6, 6, 6, 0, 6, 6, 6, 0});

  cs::device_mdarray<float, cs::dims<2>> empty(stream, {3, 0});
  CHECK(all_equal(load(map(empty)), 0.0f));
  cs::launch(stream, one_block, store_one<tma::store_map<tile>>, tma::store_map<tile>(empty),
             cs::coords{0, 0}, cs::shared<tile>(), cs::device_buffer<float>(stream, 8, 1));

  const auto filled = load(tma::tensor_map<tma::tiled, tile, 2, tma::nan_fill>(
      cs::as_mdspan(values, {1, 3}, {0, 1}), tma::l2_promotion::none));
  CHECK(filled[2] == 3);
  CHECK(std::isnan(filled[3]));

  const map stale(cs::as_mdspan(values, {1, 5}));
  values = {};
  CHECK_REFUSED("owner has been destroyed", load(stale));
}
