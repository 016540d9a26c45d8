// The shared memory of a load pipeline, and a role's place in it.
#pragma once

#include <cuda/std/tuple>
#include <cudasafe/tma/tile.hpp>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Where the ring numbered `position` starts, or with one past the last, where they all end.
template <std::size_t Count, tma::tile_type... Tiles>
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

template <tma::tile_type... Tiles>
__host__ __device__ consteval std::size_t ring_alignment() {
  std::size_t widest = 1;
  ((widest = alignof(Tiles) > widest ? alignof(Tiles) : widest), ...);
  return widest;
}

// `Count` of each tile. A tuple would reach them through base classes, whose conversions test for
// null and so take each address through a 64-bit generic pointer. nvcc 13.0 can turn that into code
// that sometimes computes a wrong address: see tests/toolchain/stale_register.cu.
template <std::size_t Count, tma::tile_type... Tiles>
struct tile_rings {
  static constexpr std::size_t alignment = ring_alignment<Tiles...>();
  static constexpr std::size_t size = ring_offset<Count, Tiles...>(sizeof...(Tiles));
  alignas(alignment) unsigned char bytes[size];
};

template <std::size_t Position, std::size_t Count, tma::tile_type... Tiles>
__device__ auto& tile_in(tile_rings<Count, Tiles...>& rings, std::uint32_t stage) {
  using tile = cuda::std::tuple_element_t<Position, cuda::std::tuple<Tiles...>>;
  constexpr std::size_t offset = ring_offset<Count, Tiles...>(Position);
  return reinterpret_cast<tile*>(rings.bytes + offset)[stage];
}

// A stage, and the parity of the trips round the ring so far.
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

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// The shared memory behind a `pipeline`: `Count` stages, each with one of each of `Tiles`.
template <std::size_t Count, tile_type... Tiles>
class stages {
  static_assert(Count >= 1 && Count <= 16 && sizeof...(Tiles) >= 1,
                "cudasafe: a pipeline has 1 to 16 stages, of at least one tile");
  static_assert(Count * (sizeof(Tiles) + ...) < detail::max_shared_bytes,
                "cudasafe: the stages are larger than a block's 227 KiB of shared memory");

 public:
  /// The number of stages.
  static constexpr std::size_t count = Count;
  /// The number of tiles in each.
  static constexpr std::size_t tiles = sizeof...(Tiles);
  /// The type of the tile numbered `Position`.
  template <std::size_t Position>
  using nth_tile = cuda::std::tuple_element_t<Position, cuda::std::tuple<Tiles...>>;

 private:
  friend struct detail::access;

  struct {
    detail::tile_rings<Count, Tiles...> rings;
    std::uint64_t full[Count];
    std::uint64_t empty[Count];
    // Who has taken an end so far. Only checked builds count.
    std::uint32_t producers;
    std::uint32_t consumer_bits;
  } inside_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
inline constexpr bool is_stages = false;
template <std::size_t Count, tma::tile_type... Tiles>
inline constexpr bool is_stages<tma::stages<Count, Tiles...>> = true;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Any `stages`.
template <class T>
concept stages_type = detail::is_stages<T>;

template <stages_type Stages, bool Clustered>
class pipeline;
template <stages_type Stages, bool Clustered>
class consumer;

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
