// TMA's rules are checked before CUDA is called, so these need no GPU.
#include <cudasafe/tma.hpp>
#include <set>

#include "support/check.hpp"

namespace {

namespace tma = cs::tma;
using cs::index64;
using tile = tma::tile<unsigned, cs::extents<8, 8>>;
using load_map = tma::tensor_map<tma::tiled, tile>;
using window_map = tma::tensor_map<tma::im2col, tile, 4>;

alignas(16) unsigned origin[2];

template <std::size_t Rank>
auto tensor(const index64 (&shape)[Rank], const cs::coords<Rank>& strides, int skip = 0) {
  return cs::as_mdspan(cs::unsafe::span_at(origin + skip, index64{1} << 60), shape, strides);
}

template <class Tile>
using layout = cs::detail::layout_of<Tile>;

static_assert(alignof(tile) == 128 && alignof(tma::swizzled_tile<float, 8, 32>) == 1024);
static_assert(layout<tma::swizzled_tile<float, 64, 96>>::panels == 3 &&
              sizeof(tma::swizzled_tile<float, 64, 96>) == std::size_t{64} * 96 * 4);
static_assert(tma::swizzled_tile<short, 8, 24>::swizzle_mode == tma::swizzle::none);
static_assert(layout<tma::tile<float, cs::extents<1024>>>::panels == 4);
static_assert(
    cs::detail::box_plan<tma::tiled, tma::tile<float, cs::extents<600, 8>>, 2>::slice_height ==
    200);
static_assert(cs::detail::box_plan<tma::tiled, tma::tile<float, cs::extents<128, 8>>, 2,
                                   tma::multicast<2>>::slices == 2);

template <class Tile>
bool addresses_are_distinct() {
  std::set<std::uint32_t> seen;
  for (std::uint32_t row = 0; row < layout<Tile>::rows; ++row) {
    for (std::uint32_t column = 0; column < layout<Tile>::columns; ++column)
      seen.insert(layout<Tile>::offset(row, column));
  }
  return seen.size() == layout<Tile>::rows * layout<Tile>::columns && *seen.rbegin() < sizeof(Tile);
}

}  // namespace

TEST_CASE("a tile's elements have distinct addresses inside it") {
  CHECK(addresses_are_distinct<tma::swizzled_tile<float, 13, 96>>());
  CHECK(addresses_are_distinct<tma::swizzled_tile<short, 5, 96>>());
  CHECK(addresses_are_distinct<tma::swizzled_tile<char, 9, 96>>());
  CHECK(addresses_are_distinct<tma::tile<double, cs::extents<3, 2, 262>>>());
}

TEST_CASE("each hardware rule is reported with its axis and value") {
  CHECK_REFUSED("bytes past alignment 4", load_map(tensor({8, 8}, {8, 1}, 1)));
  CHECK_REFUSED("axis 0, stride 5, bytes 20", load_map(tensor({8, 5}, {5, 1})));
  CHECK_REFUSED("last axis contiguous; permute the view, or copy it (axis 1, stride 8)",
                load_map(tensor({8, 8}, {1, 8})));
  CHECK_REFUSED("axis 0, extent 2147483649", load_map(tensor({(index64{1} << 31) + 1, 4}, {4, 1})));
  CHECK_REFUSED("below 2^40", load_map(tensor({2, 4}, {index64{1} << 38, 1})));
  CHECK_REFUSED("overwrite what follows each row", tma::store_map<tile>(tensor({8, 5}, {16, 1})));
  CHECK_REFUSED("overlap", tma::store_map<tile>(tensor({8, 8}, {4, 1})));
  CHECK_REFUSED("overlap", tma::store_map<tile, 3>(tensor({4, 4, 16}, {16, 16, 1})));
}

TEST_CASE("a convolution's geometry is checked") {
  const auto images = tensor({2, 300, 300, 8}, {720000, 2400, 8, 1});
  CHECK_REFUSED("axis 2, stride 9", window_map(images, {.stride = {1, 9}}));
  CHECK_REFUSED("lower corner -129", window_map(images, {.padding = {129, 0}}));
  CHECK_REFUSED("upper corner -130", window_map(images, {.filter = {1, 3}, .dilation = {1, 65}}));
  CHECK_REFUSED("wider than im2col can reach",
                window_map(images, {.filter = {INT64_MAX, 1}, .dilation = {INT64_MAX, 1}}));
  CHECK_REFUSED("filter 0", window_map(images, {.filter = {0, 1}}));
  CHECK_REFUSED("wider than the padded input",
                window_map(tensor({1, 2, 2, 8}, {32, 16, 8, 1}), {.filter = {3, 3}}));
}

TEST_CASE("the Blackwell workaround touches only small sparse tensors, and only there") {
  const auto cleared = [](index64 rows, index64 pitch, int capability) {
    const cs::detail::tensor_info info{origin, 2, 4, {rows, 8}, {pitch, 1}};
    cs::detail::encoded_map map{{~0UL, ~0UL}};
    cs::detail::apply_blackwell_workaround(map, cs::detail::describe_tensor(info, false, {}),
                                           capability);
    return ~map.words[1];
  };
  CHECK(cleared(8, 16, 100) == 1UL << 21);
  CHECK(cleared(8, 16, 90) == 0);
  CHECK(cleared(8, 8, 100) == 0);
  CHECK(cleared(80000, 16, 120) == 0);
}
