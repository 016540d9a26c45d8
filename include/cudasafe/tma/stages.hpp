// The shared memory of a load pipeline, and a role's place in it.
#pragma once

#include <cuda/std/tuple>
#include <cudasafe/tma/tile.hpp>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <std::size_t Position, std::size_t Count, tma::tile_type Tile>
struct tile_ring {
  Tile tiles[Count];
};

template <class Positions, std::size_t Count, tma::tile_type... Tiles>
struct tile_rings;
template <std::size_t... Position, std::size_t Count, tma::tile_type... Tiles>
struct tile_rings<std::index_sequence<Position...>, Count, Tiles...>
    : tile_ring<Position, Count, Tiles>... {};

template <std::size_t Position, std::size_t Count, tma::tile_type Tile>
__device__ Tile& tile_in(tile_ring<Position, Count, Tile>& ring, std::uint32_t stage) {
  return ring.tiles[stage];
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
    detail::tile_rings<std::index_sequence_for<Tiles...>, Count, Tiles...> rings;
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
