// The ring buffers of tiles behind a pipeline, and a producer's or consumer's position in them.
#pragma once

#include <cuda/std/tuple>
#include <cudasafe/tma/plain.hpp>
#include <cudasafe/tma/tile.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
concept stage_entry = tma::tile_type<T> || is_plain<T>;

// Returns the byte offset of the ring at index `position`. One past the last index gives the total
// size.
template <std::size_t Count, stage_entry... Tiles>
__host__ __device__ consteval std::size_t ring_offset(std::size_t position) {
  const std::size_t sizes[] = {sizeof(Tiles)...};
  const std::size_t alignments[] = {alignof(Tiles)..., 1};
  std::size_t offset = 0;
  for (std::size_t i = 0; i < position; ++i) {
    offset += Count * sizes[i] + alignments[i + 1] - 1;
    offset -= offset % alignments[i + 1];
  }
  return offset;
}

template <stage_entry... Tiles>
__host__ __device__ consteval std::size_t ring_alignment() {
  std::size_t widest = 1;
  ((widest = alignof(Tiles) > widest ? alignof(Tiles) : widest), ...);
  return widest;
}

// Storage for `Count` tiles of each type. A tuple would reach them through base classes, and a
// conversion to a base class tests for null, which takes the address through a 64-bit generic
// pointer. nvcc 13.0 can compile that into code that sometimes computes a wrong address: see
// tests/toolchain/stale_register.cu.
template <std::size_t Count, stage_entry... Tiles>
struct tile_rings {
  static constexpr std::size_t alignment = ring_alignment<Tiles...>();
  static constexpr std::size_t size = ring_offset<Count, Tiles...>(sizeof...(Tiles));
  alignas(alignment) unsigned char bytes[size];
};

template <std::size_t Position, std::size_t Count, stage_entry... Tiles>
__device__ auto& tile_in(tile_rings<Count, Tiles...>& rings, std::uint32_t stage) {
  using tile = cuda::std::tuple_element_t<Position, cuda::std::tuple<Tiles...>>;
  constexpr std::size_t offset = ring_offset<Count, Tiles...>(Position);
  return reinterpret_cast<tile*>(rings.bytes + offset)[stage];
}

// The pipeline has checked where its stages lie, so this need not, as `tile::view` would each time.
template <tma::tile_type Tile>
__device__ __forceinline__ tma::tile_view<Tile> view_in_ring(Tile& tile) {
  return access::make<tma::tile_view<Tile>>(tile_position{shared_address(&tile), 0, 0, {}, {}});
}

// A stage index, and the mbarrier phase parity, which flips each time the index wraps around.
template <std::size_t Count>
struct ring_position {
  std::uint32_t stage = 0;
  std::uint32_t phase = 0;

  __device__ void advance() {
    if (++stage != Count) return;
    stage = 0;
    phase ^= 1;
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
