// Stores that stop at a row, for ragged groups that share one tensor.
#pragma once

#include <cudasafe/tma/detail/tiled_origin.hpp>
#include <cudasafe/tma/detail/transfer.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// TMA clips a box only at the edge of its tensor. So when the limit cuts the tile, the team's
// threads copy the rows above it.
template <tma::map_type Map>
class row_limited_region : public region_base {
  using whole_region = tiled_region<Map>;
  using plan = plan_of<Map>;
  using layout = plan::layout;
  static constexpr std::size_t row_axis = plan::sliced_axis;
  static constexpr std::size_t last_axis = Map::rank() - 1;
  static_assert(plan::tile_rank == 2 && plan::options.step[0] == 1,
                "cudasafe: a row limit needs a two-dimensional tile, and a map with no steps");

 public:
  static constexpr bool is_multicast = false;

  __device__ __forceinline__ row_limited_region(const whole_region& whole, index64 end)
      : whole_(whole),
        rows_(static_cast<std::uint32_t>(
            max(min(end - whole.origin_.first[row_axis], layout::rows), 0).value())) {}

  template <tma::tile_type Tile>
  __host__ __device__ static consteval bool require_tile() {
    return whole_region::template require_tile<Tile>();
  }

 private:
  friend transfers;

  [[nodiscard]] __device__ static std::uint32_t bytes() { return layout::payload_bytes; }

  __device__ __forceinline__ void store(tile_place tile) const {
    if (rows_ == layout::rows) whole_.store(tile);
  }

  __device__ __forceinline__ void store_by_threads(tile_place tile,
                                                   const tma::team& members) const {
    if (rows_ == layout::rows) return;
    const auto& tensor = access::inside(*whole_.map_);
    const std::int32_t (&first)[Map::rank()] = whole_.origin_.first;
    index64 offset = 0;
#pragma unroll
    for (std::size_t axis = 0; axis < Map::rank(); ++axis) {
      expect(first[axis] >= 0, "a store's coordinates must not be negative", {"axis", axis},
             {"coordinate", first[axis]});
      if (first[axis] >= tensor.shape[axis]) return;
      offset += first[axis] * tensor.strides[axis];
    }
    const auto rows =
        static_cast<std::uint32_t>(min(tensor.shape[row_axis] - first[row_axis], rows_).value());
    constexpr std::uint32_t chunks = layout::row_bytes / chunk_bytes;
    // As in a TMA store, a row's last chunk may reach into its padding.
    for (auto i = static_cast<std::uint32_t>(members.thread_rank()); i < rows * chunks;
         i += static_cast<std::uint32_t>(members.size())) {
      const std::uint32_t column = i % chunks * (layout::columns / chunks);
      if (column >= tensor.shape[last_axis] - first[last_axis]) continue;
      const index64 at = offset + i / chunks * tensor.strides[row_axis] + column;
      *reinterpret_cast<uint4*>(tensor.data + at.value()) = *static_cast<const uint4*>(
          __cvta_shared_to_generic(chunk_address<layout>(tile, i / chunks, column)));
    }
  }

  template <class... Unused>
  __device__ static void refuse() {
    static_assert(sizeof...(Unused) == 0, "cudasafe: only a store can have a row limit");
  }
  __device__ void load(tile_place /*tile*/, std::uint32_t /*barrier*/) const { refuse<Map>(); }
  __device__ void prefetch() const { refuse<Map>(); }
  template <class Operation>
  __device__ void reduce(tile_place /*tile*/, Operation /*operation*/) const {
    refuse<Map>();
  }

  whole_region whole_;
  std::uint32_t rows_;
};

template <class T>
inline constexpr bool has_row_limit = false;
template <tma::map_type Map>
inline constexpr bool has_row_limit<row_limited_region<Map>> = true;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Returns a tiled region without the tensor's rows from `end` on, for a store. `end` is a
/// coordinate along the tile's first axis, and must be the same in every thread of the team. It may
/// be anywhere. If it cuts the tile, the team's threads store the rows themselves.
///
/// ```cpp
/// tma::store(tile, tma::limit_rows(tma::tile_from(out, {first, 0}), end));
/// ```
template <map_type Map>
[[nodiscard]] __device__ __forceinline__ detail::row_limited_region<Map> limit_rows(
    const detail::map_region<Map, detail::tiled_origin<Map>>& target, index64 end) {
  return {target, end};
}

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
