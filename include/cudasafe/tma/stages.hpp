// The shared memory of a load pipeline.
#pragma once

#include <cuda/std/tuple>
#include <cudasafe/tma/detail/stage_ring.hpp>
#include <cudasafe/tma/tile.hpp>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// The shared memory of a `pipeline`: `Count` stages, from 1 to 16, and their mbarriers. Each stage
/// holds one of each type in `Tiles`, which are tiles or `plain` values.
template <std::size_t Count, detail::stage_entry... Tiles>
class stages {
  static_assert(Count >= 1 && Count <= 16 && sizeof...(Tiles) >= 1,
                "cudasafe: a pipeline has 1 to 16 stages, of at least one tile");
  static_assert(Count * (sizeof(Tiles) + ...) < detail::max_shared_bytes,
                "cudasafe: the stages are larger than a block's 227 KiB of shared memory");

 public:
  /// The number of stages.
  static constexpr std::size_t count = Count;
  /// The number of tiles and plain values in each stage.
  static constexpr std::size_t tiles = sizeof...(Tiles);
  /// The type of a stage's tile at index `Position`.
  template <std::size_t Position>
  using nth_tile = cuda::std::tuple_element_t<Position, cuda::std::tuple<Tiles...>>;

 private:
  friend struct detail::access;

  struct {
    detail::tile_rings<Count, Tiles...> rings;
    std::uint64_t full[Count];
    std::uint64_t empty[Count];
    // The number of producers, and a bit for each consumer warp. Only checked builds update them.
    std::uint32_t producers;
    std::uint32_t consumer_bits;
  } inside_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
inline constexpr bool is_stages = false;
template <std::size_t Count, stage_entry... Tiles>
inline constexpr bool is_stages<tma::stages<Count, Tiles...>> = true;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Satisfied by any `stages` type.
template <class T>
concept stages_type = detail::is_stages<T>;

template <stages_type Stages, bool Clustered>
class pipeline;
template <stages_type Stages, bool Clustered>
class consumer;

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
