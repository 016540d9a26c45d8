// A matrix transpose through swizzled tiles. The swizzle avoids shared-memory bank conflicts, both
// for the rows that are read and for the columns that are written.
#pragma once

#include <cudasafe/tma.hpp>

namespace tiled_transpose {

namespace cs = cudasafe;
namespace tma = cudasafe::tma;

inline constexpr int side = 64;

template <tma::tile_element T>
using tile = tma::swizzled_tile<T, side, side>;

// The elements that one 16-byte access moves.
template <tma::tile_element T>
struct alignas(16) chunk {
  static constexpr int length = 16 / sizeof(T);
  T at[length];
};

template <tma::tile_element T>
inline constexpr int chunks_per_row = side / chunk<T>::length;

template <tma::tile_element T>
__global__ void kernel(const __grid_constant__ tma::tensor_map<tma::tiled, tile<T>> in,
                       const __grid_constant__ tma::store_map<tile<T>> out) {
  __shared__ tile<T> staging;
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
  barrier.load(staging, tma::tile_at(in, {blockIdx.x, blockIdx.y}));
  barrier.wait();

  // Each thread transposes one square of `length` by `length` elements in its registers.
  // Neighboring threads take squares along a diagonal, so they use different banks both when they
  // read and when they write.
  constexpr int length = chunk<T>::length;
  const unsigned column = threadIdx.x;
  const unsigned row = (threadIdx.x + threadIdx.y) % chunks_per_row<T>;
  chunk<T> square[length];
  for (int i = 0; i < length; ++i)
    square[i] = staging.view().template as<chunk<T>>(row * length + i, column);
  __syncthreads();
  for (int i = 0; i < length; ++i) {
    chunk<T> transposed;
    for (int j = 0; j < length; ++j) transposed.at[j] = square[j].at[i];
    staging.view().template as<chunk<T>>(column * length + i, row) = transposed;
  }
  tma::store(staging, tma::tile_at(out, {blockIdx.y, blockIdx.x}));
}

/// Writes the transpose of `in` to `out`.
template <tma::tile_element T>
void transpose(cs::stream_ref stream, cs::device_mdspan<const T, cs::dims<2>, cs::pitched> in,
               cs::device_mdspan<T, cs::dims<2>, cs::pitched> out) {
  const tma::tensor_map<tma::tiled, tile<T>> source(in);
  const auto [rows, columns] = source.tile_counts();
  // With 4-byte elements, four blocks on an SM are 2% faster than eight. Unused shared memory keeps
  // the others out.
  const cs::config grid{cs::blocks{rows, columns},
                        cs::threads{chunks_per_row<T>, chunks_per_row<T>},
                        cs::shared_bytes{sizeof(T) == 4 ? 30'000 : 0}};
  cs::launch(stream, grid, kernel<T>, source, tma::store_map<tile<T>>(out));
}

}  // namespace tiled_transpose
