// Views, and loops over index spaces, inside kernels.
#include <cudasafe/layout.hpp>

#include "support/gpu.hpp"

namespace {

using cs::index64;
using matrix = cs::device_mdspan<int, cs::dims<2>, cs::pitched>;

__global__ void number_tiles(cs::index_space<2> tiles, matrix all) {
  for (const auto [i, j] : cs::block_share(tiles)) {
    const auto tile = cs::tile(all, {4, 8}, {i, j});
    if (threadIdx.y >= tile.extent(0)) continue;
    const auto row = cs::slice(tile, threadIdx.y, cs::full_extent);
    if (threadIdx.x < row.size()) row(threadIdx.x) = cs::narrow<int>(100 * i + j);
  }
}

template <class View>
__global__ void number_positions(cs::index_space<3> space, View view) {
  for (const auto [i, j, k] : cs::grid_stride(space))
    view(i, j, k) = static_cast<char>(((i * 7 + j * 3 + k) % 127).value());
}

// Uses ordinary division, so that it shares no code with index_space. In `flat`, j varies slowest
// and i fastest.
__global__ void count_wrong(cs::device_span<const char> flat, cs::coords<3> shape,
                            cs::device_ptr<unsigned long long> wrong) {
  for (const index64 n : cs::grid_stride(flat.size())) {
    const index64 i = n % shape[0];
    const index64 k = n / shape[0] % shape[2];
    const index64 j = n / shape[0] / shape[2];
    if (flat[n] != (i * 7 + j * 3 + k) % 127) atomicAdd(wrong.get(), 1ULL);
  }
}

// Numbers the elements of an array, permutes it, and checks the result. Returns the size in bytes
// of the offset type that dispatch_index chose.
std::size_t number_then_permute(index64 a, index64 b, index64 c) {
  const cs::stream stream;
  cs::device_mdarray<char, cs::dims<3>> numbered(stream, {a, b, c}, -1);
  cs::device_mdarray<char, cs::dims<3>> permuted(stream, {b, c, a}, -1);
  const std::size_t width = cs::dispatch_index(
      [&]<class View>(View view) {
        cs::launch(stream, cs::occupy(), number_positions<View>, view.shape(), view);
        return sizeof(typename View::extents_type::index_type);
      },
      numbered.view());
  cs::copy(stream, cs::permute<1, 2, 0>(numbered.view()), permuted);
  cs::device_object<unsigned long long> wrong(stream, 0);
  cs::launch(stream, cs::occupy(), count_wrong, permuted.view().flat(), numbered.shape(), wrong);
  CHECK(cs::to_host(stream, wrong) == 0);
  return width;
}

}  // namespace

TEST_CASE("tiles at the edges of a matrix are clipped") {
  const cs::stream stream;
  cs::device_mdarray<int, cs::dims<2>, cs::pitched> all(stream, {10, 19}, -1);
  cs::launch(stream, {cs::blocks{2}, cs::threads{8, 4}}, number_tiles,
             cs::tile_counts(all.view(), {4, 8}), all);
  std::vector<int> expected(190);
  for (int n = 0; n < 190; ++n) expected[n] = 100 * (n / 19 / 4) + n % 19 / 8;
  CHECK(cs::to_host(stream, all) == expected);
}

TEST_CASE("a small array is indexed with 32-bit offsets, and permuted correctly") {
  CHECK(number_then_permute(37, 5, 101) == 4);
}

TEST_CASE("index spaces and permutations work beyond 2^32 elements" * UNSANITIZED) {
  if (cs::device::current().free_memory() < index64{10} << 30)
    return not_run("too little GPU memory");
  CHECK(number_then_permute(1031, 2053, 2039) == 8);  // copied in tiles
  CHECK(number_then_permute(3, 40009, 36007) == 8);   // copied element by element
}
