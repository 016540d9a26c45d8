// Compares the offsets of views with a model in 128-bit arithmetic. No memory is allocated, so the
// views can be huge.
#include <array>
#include <cudasafe/layout.hpp>

#include "support/check.hpp"

namespace {

using cs::full_extent;
using cs::index64;
using wide = __int128_t;

char origin;

cs::device_span<char> unbacked_span(index64 size) { return cs::unsafe::span_at(&origin, size); }

template <class View>
wide address_of(const View& view, const cs::coords<View::rank()>& position) {
  return static_cast<wide>(reinterpret_cast<std::intptr_t>(cs::unsafe::raw_pointer(view))) -
         reinterpret_cast<std::intptr_t>(&origin) + view.offset(position).value();
}

// A random 3-D shape with about 2^31 or 2^32 elements.
struct model {
  explicit model(unsigned seed) : random(seed) {
    a = 2 + below(40);
    b = 2 + below(3000);
    c = (index64{1} << (31 + below(2))) / (a * b) + below(3);
  }

  index64 below(index64 limit) { return static_cast<std::int64_t>(random() >> 1) % limit; }
  [[nodiscard]] wide offset(index64 i, index64 j, index64 k) const {
    return (wide{i.value()} * b.value() + j.value()) * c.value() + k.value();
  }
  [[nodiscard]] auto view() const { return cs::as_mdspan(unbacked_span(a * b * c), {a, b, c}); }

  std::mt19937_64 random;
  index64 a, b, c;
};

template <class View, class Layout>
constexpr bool has_layout = std::is_same_v<typename View::layout_type, Layout>;

using cube = cs::device_mdspan<char, cs::extents<2, cs::dynamic, 4>>;
static_assert(has_layout<decltype(cs::slice(cube{}, 0, cs::range{}, full_extent)), cs::row_major>);
static_assert(has_layout<decltype(cs::slice(cube{}, full_extent, 0, cs::range{})), cs::pitched>);
static_assert(has_layout<decltype(cs::slice(cube{}, full_extent, full_extent, 0)), cs::strided>);
static_assert(std::is_same_v<decltype(cs::slice(cube{}, full_extent, 0, full_extent))::extents_type,
                             cs::extents<2, 4>>);
static_assert(std::is_same_v<decltype(cs::permute<2, 0, 1>(cube{}))::extents_type,
                             cs::extents<4, 2, cs::dynamic>>);
static_assert(std::is_convertible_v<cube, cs::device_mdspan<const char, cs::dims<3>, cs::strided>>);
static_assert(!std::is_convertible_v<cube, cs::device_mdspan<char, cs::dims<3>, cs::column_major>>);
static_assert(std::is_trivially_copyable_v<cube>);

}  // namespace

TEST_CASE("layouts, slices, permutations, reshapes and tiles agree with the model") {
  for (unsigned seed = 0; seed < 5000; ++seed) {
    model m(seed);
    const auto view = m.view();
    const bool last = seed % 2 == 0;
    const index64 i = last ? m.a - 1 : m.below(m.a);
    const index64 j = last ? m.b - 1 : m.below(m.b);
    const index64 k = last ? m.c - 1 : m.below(m.c);
    const wide expected = m.offset(i, j, k);
    const index64 first = m.below(k + 1);
    const index64 step = 1 + m.below(5);
    const cs::coords tile_shape{1 + m.below(4), 1 + m.below(70), 1 + m.below(70)};
    const auto tile =
        cs::tile(view, tile_shape, {i / tile_shape[0], j / tile_shape[1], k / tile_shape[2]});

    const std::array found = {
        address_of(view, {cs::narrow<int>(i), cs::narrow<int>(j), cs::narrow<int>(k)}),
        address_of(cs::as_mdspan<cs::column_major>(unbacked_span(view.size()), {m.c, m.b, m.a}),
                   {k, j, i}),
        address_of(cs::as_mdspan(unbacked_span(view.size()), {m.b, m.a, m.c}, {m.c, m.b * m.c, 1}),
                   {j, i, k}),
        address_of(cs::slice(view, i, j, k), {}),
        address_of(cs::slice(view, i, full_extent, cs::range{first, m.c}), {j, k - first}),
        address_of(cs::slice(view, full_extent, j, cs::stepped_range{k % step, m.c, step}),
                   {i, k / step}),
        address_of(cs::permute<2, 0, 1>(view), {k, i, j}),
        address_of(cs::reshape(view, {m.a * m.b, 1, m.c}), {i * m.b + j, 0, k}),
        address_of(cs::broadcast(cs::slice(view, full_extent, cs::range{j, j + 1}, full_extent),
                                 {7, m.a, 5, m.c}),
                   {6, i, 4, k}),
        address_of(tile, {i % tile_shape[0], j % tile_shape[1], k % tile_shape[2]})};
    CAPTURE(seed);
    for (std::size_t way = 0; way < found.size(); ++way) {
      CAPTURE(way);
      REQUIRE((found[way] == expected));
    }
    if (last) REQUIRE(tile.extent(2) == k % tile_shape[2] + 1);

    const bool fits = view.size() <= INT32_MAX;
    REQUIRE(
        cs::dispatch_index(
            [](auto picked) { return sizeof(typename decltype(picked)::extents_type::index_type); },
            view) == (fits ? 4 : 8));
    if (fits) REQUIRE((address_of(cs::narrow_view(view), {i, j, k}) == expected));
  }
}

TEST_CASE("whether a view fits 32 bits depends on its largest offset, not on its size") {
  const auto whole = cs::as_mdspan(unbacked_span(2'494'316'544), {4, 31, 12, 52384, 32});
  CHECK_REFUSED("largest offset 2494316543", cs::narrow_view(whole));
  CHECK(cs::narrow_view(cs::slice(whole, 3, full_extent, full_extent, full_extent, full_extent))
            .size() == 623'579'136);
  const auto sparse = cs::slice(whole, full_extent, full_extent, 0, 0, 0);
  CHECK(sparse.size() == 124);
  CHECK_FALSE(cs::fits_32_bits(sparse));
  CHECK(cs::fits_32_bits(cs::as_mdspan(unbacked_span(4), {1, 4}, {index64{1} << 40, 1})));
}

TEST_CASE("zero and unit extents work") {
  const auto empty = cs::as_mdspan(unbacked_span(0), {3, 0, 5});
  CHECK(empty.empty());
  CHECK(cs::slice(empty, 2, full_extent, cs::range{5, 5}).shape() == cs::coords{0, 0});
  CHECK(cs::reshape(cs::permute<2, 1, 0>(empty), {0, 9}).size() == 0);
  CHECK(cs::tile_counts(empty, {2, 2, 2}) == cs::coords{2, 0, 3});
  const auto column = cs::permute<1, 0>(cs::as_mdspan(unbacked_span(6), {1, 6}));
  CHECK(cs::reshape(column, {2, 3}).stride(0) == 3);
}

TEST_CASE("bad shapes and slices are refused with a message that says why") {
  const auto view = cs::as_mdspan(unbacked_span(24), {2, 3, 4});
  const index64 huge = index64{1} << 40;
  CHECK_REFUSED("axis 1, extent -3", cs::as_mdspan(unbacked_span(24), {2, -3, -4}));
  CHECK_REFUSED("overflows", cs::as_mdspan(unbacked_span(0), {huge, 0, huge}));
  CHECK_REFUSED("largest offset overflows", cs::as_mdspan(unbacked_span(1), {huge}, {huge}));
  CHECK_REFUSED("negative", cs::as_mdspan(unbacked_span(9), {2}, {-1}));
  CHECK_REFUSED("reach past", cs::as_mdspan(unbacked_span(8), {3}, {4}));
  CHECK_REFUSED("another size", cs::as_mdspan(unbacked_span(24), {5, 5}));
  CHECK_REFUSED("new size 25, old size 24", cs::reshape(view, {5, 5}));
  CHECK_REFUSED("dense in row-major", cs::reshape(cs::permute<0, 2, 1>(view), {24}));
  CHECK_REFUSED("coordinate 2, extent 2", cs::slice(view, 2, full_extent, full_extent));
  CHECK_REFUSED("last 5, extent 4", cs::slice(view, 0, 0, cs::range{1, 5}));
  CHECK_REFUSED("first 3, last 2", cs::slice(view, 0, 0, cs::range{3, 2}));
  CHECK_REFUSED("step", cs::slice(view, 0, 0, cs::stepped_range{0, 4, 0}));
  CHECK_REFUSED("extent 3, new extent 6", cs::broadcast(view, {2, 6, 4}));
  CHECK_REFUSED("tile 2, tiles 2", cs::tile(view, {1, 2, 2}, {0, 2, 0}));
  CHECK_THROWS_AS((void)view.extent(3), cs::usage_error);
}

TEST_CASE("a view's shape and strides can make another view") {
  const auto matrix = cs::as_mdspan(unbacked_span(12), {3, 4});
  const auto turned = cs::permute<1, 0>(matrix);
  CHECK(cs::as_mdspan(unbacked_span(12), turned.shape()).strides() == cs::coords{3, 1});
  CHECK(cs::as_mdspan(unbacked_span(12), turned.shape(), turned.strides()).strides() ==
        cs::coords{1, 4});
  CHECK(cs::reshape(matrix, turned.shape()).shape() == cs::coords{4, 3});
  CHECK(cs::broadcast(cs::slice(matrix, 0, full_extent), matrix.shape()).strides() ==
        cs::coords{0, 1});
  CHECK(decltype(matrix){}.empty());
  static_assert(!std::is_default_constructible_v<cs::device_mdspan<char, cs::extents<3, 4>>>);
}
