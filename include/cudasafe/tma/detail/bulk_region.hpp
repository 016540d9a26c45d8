// The region of a span, which is copied by one cp.async.bulk and needs no tensor map.
#pragma once

#include <cudasafe/tma/detail/cache_policy.hpp>
#include <cudasafe/tma/region.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <element T>
class bulk_region : public region_base {
 public:
  static constexpr bool is_multicast = false;

  __device__ bulk_region(device_span<T> elements, tma::cache hint)
      : elements_(elements), hint_(hint) {
    static_assert(require_hopper<T>());
    const index64 past = reinterpret_cast<std::uintptr_t>(elements.data()) % chunk_bytes;
    expect(elements.empty() || (past == 0 && elements.size() * sizeof(T) % chunk_bytes == 0),
           "a bulk copy starts and ends at multiples of 16 bytes", {"bytes past alignment", past},
           {"bytes", elements.size() * sizeof(T)});
  }

  template <tma::tile_type Tile>
  __host__ __device__ static consteval bool require_tile() {
    using layout = layout_of<Tile>;
    static_assert(std::is_same_v<typename Tile::value_type, std::remove_const_t<T>>,
                  "cudasafe: the tile's element type is not the span's");
    static_assert(layout::span == 0 &&
                      (layout::panels == 1 ||
                       (layout::rows == 1 && layout::panel_bytes == layout::panel_row_bytes)),
                  "cudasafe: a bulk copy needs a tile that is one plain run: no swizzle, and if "
                  "wider than 256, one row of whole 128-byte lines");
    return true;
  }

 private:
  friend transfers;

  [[nodiscard]] __device__ std::uint32_t bytes() const {
    return narrow<std::uint32_t>(elements_.size() * sizeof(T), nowhere());
  }

  __device__ void load(tile_place tile, std::uint32_t barrier) const {
    if (!elements_.empty())
      ptx::load_bytes(tile.address, elements_.data(), bytes(), barrier, policy_for(hint_));
  }

  __device__ void prefetch() const {
    if (!elements_.empty()) ptx::prefetch_bytes(elements_.data(), bytes(), policy_for(hint_));
  }

  __device__ void store(tile_place tile) const {
    static_assert(!std::is_const_v<T>, "cudasafe: cannot store into const elements");
    if (!elements_.empty())
      ptx::store_bytes(elements_.data(), tile.address, bytes(), policy_for(hint_));
  }

  template <class Operation>
  __device__ void reduce(tile_place /*tile*/, Operation /*operation*/) const {
    static_assert(sizeof(Operation) == 0,
                  "cudasafe: a bulk region cannot be reduced into; use a store_map of rank 1");
  }

  device_span<T> elements_;
  tma::cache hint_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
