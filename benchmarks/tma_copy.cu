// Copies and transposes through typed TMA loads and stores, against cudaMemcpy.
#include <cuda_bf16.h>

#include "data.hpp"
#include "transpose.hpp"

namespace bench::tma_copy_cases {
namespace {

namespace tma = cs::tma;

template <tma::tile_type Tile>
__global__ void copy_tile(const __grid_constant__ tma::tensor_map<tma::tiled, Tile> in,
                          const __grid_constant__ tma::store_map<Tile> out,
                          cs::index_space<Tile::rank()> tiles, cs::shared_ref<Tile> tile) {
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
  const cs::coords<Tile::rank()> position = tiles[cs::block_index()];
  barrier.load(*tile, tma::tile_at(in, position));
  barrier.wait();
  tma::store(*tile, tma::tile_at(out, position));
}

template <std::size_t... Sizes>
void copy_case(cs::stream_ref stream, const std::string& name,
               const cs::index64 (&shape)[sizeof...(Sizes)]) {
  if (!wanted(name)) return;
  using tile = tma::tile<float, cs::extents<Sizes...>>;
  const auto input = random_buffer<float>(stream, 1 << 28);
  cs::device_buffer<float> output(stream, input.size());
  const tma::tensor_map<tma::tiled, tile> in(cs::as_mdspan(input, shape));
  const tma::store_map<tile> out(cs::as_mdspan(output, shape));
  const cs::index_space<tile::rank()> tiles(in.tile_counts());
  const auto ours = [&] {
    cs::launch(stream, {cs::blocks{tiles.size()}, cs::threads{32}}, copy_tile<tile>, in, out, tiles,
               cs::shared<tile>());
  };
  compare(stream, {name, "cudaMemcpy", "GB/s", traffic(input), clock::gpu, 4, 31, ours,
                   raw_memcpy(stream, input, output), produces(stream, ours, output, input)});
}

template <cs::element T>
__global__ void plain_transpose(cs::device_span<const T> in, cs::device_span<T> out,
                                cs::index64 side) {
  for (const cs::index64 i : cs::grid_stride(out.size())) out[i] = in[i % side * side + i / side];
}

template <tma::tile_element T>
void transpose_case(cs::stream_ref stream, const std::string& name) {
  if (!wanted(name)) return;
  constexpr cs::index64 side = 16384;
  const auto input = random_buffer<T>(stream, side * side);
  cs::device_buffer<T> output(stream, input.size());
  cs::device_buffer<T> expected(stream, input.size());
  cs::launch(stream, cs::occupy(), plain_transpose<T>, input, expected, side);
  const auto ours = [&] {
    tiled_transpose::transpose<T>(stream, cs::as_mdspan(input, {side, side}),
                                  cs::as_mdspan(output, {side, side}));
  };
  compare(stream, {name, "cudaMemcpy", "GB/s", traffic(input), clock::gpu, 4, 31, ours,
                   raw_memcpy(stream, input, output), produces(stream, ours, output, expected)});
}

const registered group([](cs::stream_ref stream) {
  copy_case<4, 256>(stream, "tma_copy/2d", {16384, 16384});
  copy_case<1, 1, 4, 2, 128>(stream, "tma_copy/5d", {16, 64, 32, 64, 128});
  transpose_case<float>(stream, "tma_transpose/fp32");
  transpose_case<__nv_bfloat16>(stream, "tma_transpose/bf16");
});

}  // namespace
}  // namespace bench::tma_copy_cases
