// The host reference for TMA transfers: a tensor with padded rows and guard elements, and helpers
// that address a tile by a flat index.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cudasafe/tma.hpp>

#include "support/gpu.hpp"

namespace tma = cs::tma;
using cs::index64;

template <class T, std::size_t Rank>
struct padded_tensor {
  static constexpr std::int64_t guard = 64;

  padded_tensor(cs::stream_ref stream, const cs::coords<Rank>& sizes) {
    index64 size = 1;
    for (std::size_t axis = Rank; axis-- > 0;) {
      shape[axis] = sizes[axis];
      strides[axis] = size;
      size = axis + 1 == Rank ? cs::ceil_div(sizes[axis], 16) * 16 + 16 : size * (sizes[axis] + 1);
    }
    values = random_vector<T>(size + 2 * guard, cs::narrow<unsigned>(size));
    buffer = cs::to_device(stream, values);
  }

  auto view() {
    return cs::as_mdspan(buffer.subspan(guard, buffer.size() - 2 * guard), shape, strides);
  }

  // Returns null for a position outside the tensor.
  T* at(const cs::coords<Rank>& position) {
    index64 offset = guard;
    for (std::size_t axis = 0; axis < Rank; ++axis) {
      if (position[axis] < 0 || position[axis] >= shape[axis]) return nullptr;
      offset += position[axis] * strides[axis];
    }
    return &values[offset];
  }

  T loaded(const cs::coords<Rank>& position) {
    return at(position) != nullptr ? *at(position) : T{};
  }

  cs::coords<Rank> shape;
  cs::coords<Rank> strides;
  std::vector<T> values;
  cs::device_buffer<T> buffer;
};

template <class Tile>
CUDASAFE_HOST_DEVICE constexpr int size_of() {
  int size = 1;
  for (std::size_t axis = 0; axis < Tile::extents_type::rank(); ++axis) size *= Tile::extent(axis);
  return size;
}

// Returns the coordinates of the tile's `number`th element in row-major order.
template <class Tile>
CUDASAFE_HOST_DEVICE auto position_in(int number) {
  cs::coords<Tile::extents_type::rank()> position;
  for (std::size_t axis = Tile::extents_type::rank(); axis-- > 0; number /= Tile::extent(axis))
    position[axis] = number % Tile::extent(axis);
  return position;
}

template <class View, std::size_t... Axis>
__device__ auto& element_of(const View& view, int number, std::index_sequence<Axis...> /*axes*/) {
  const auto position = position_in<View>(number);
  return view(position[Axis]...);
}

template <class View>
__device__ auto& element_of(const View& view, index64 number) {
  return element_of(view, cs::narrow<int>(number),
                    std::make_index_sequence<View::extents_type::rank()>{});
}

// Fills a tile with the old contents of `out`, so that a missing load shows. Then loads `source`
// into it, and copies it to `out` in row-major order.
template <class Tile, class Region>
__device__ void load_and_dump(Tile& tile, const Region& source,
                              cs::device_span<typename Tile::value_type> out) {
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
  for (const index64 i : cs::block_stride(out.size())) element_of(tile.view(), i) = out[i];
  barrier.load(tile, source);
  barrier.wait();
  for (const index64 i : cs::block_stride(out.size())) out[i] = element_of(tile.view(), i);
}

inline constexpr cs::config one_block{cs::blocks{1}, cs::threads{128}};
