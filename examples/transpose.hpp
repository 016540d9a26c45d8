// A matrix transpose through swizzled tiles. The swizzle keeps both the rows that are read and the
// columns that are written spread over all banks.
#pragma once

#include <cudasafe/tma.hpp>

namespace transposing {

namespace cs = cudasafe;
namespace tma = cudasafe::tma;

inline constexpr int side = 64;

template <tma::tile_element T>
using tile = tma::swizzled_tile<T, side, side>;

// What one 16-byte access moves.
template <tma::tile_element T>
struct alignas(16) run {
  static constexpr int length = 16 / sizeof(T);
  T at[length];
};

template <tma::tile_element T>
inline constexpr int runs_per_row = side / run<T>::length;

template <tma::tile_element T>
__global__ void kernel(const __grid_constant__ tma::tensor_map<tma::tiled, tile<T>> in,
                       const __grid_constant__ tma::store_map<tile<T>> out) {
  __shared__ tile<T> staging;
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
  barrier.load(staging, tma::tile_at(in, {blockIdx.x, blockIdx.y}));
  barrier.wait();

  // Each thread turns one square of runs in its registers. Neighbours go along a diagonal, which
  // gives them different banks on both sides.
  constexpr int length = run<T>::length;
  const unsigned column = threadIdx.x;
  const unsigned row = (threadIdx.x + threadIdx.y) % runs_per_row<T>;
  run<T> square[length];
  for (int i = 0; i < length; ++i)
    square[i] = staging.view().template as<run<T>>(row * length + i, column);
  __syncthreads();
  for (int i = 0; i < length; ++i) {
    run<T> turned;
    for (int j = 0; j < length; ++j) turned.at[j] = square[j].at[i];
    staging.view().template as<run<T>>(column * length + i, row) = turned;
  }
  tma::store(staging, tma::tile_at(out, {blockIdx.y, blockIdx.x}));
}

/// Writes the transpose of `in` to `out`.
template <tma::tile_element T>
void transpose(cs::stream_ref stream, cs::device_mdspan<const T, cs::dims<2>, cs::pitched> in,
               cs::device_mdspan<T, cs::dims<2>, cs::pitched> out) {
  const tma::tensor_map<tma::tiled, tile<T>> source(in);
  const auto [rows, columns] = source.tile_counts();
  cs::launch(stream, {cs::blocks{rows, columns}, cs::threads{runs_per_row<T>, runs_per_row<T>}},
             kernel<T>, source, tma::store_map<tile<T>>(out));
}

}  // namespace transposing
