#pragma once

#include <cuda/ptx>
#include <cudasafe/core/detail/access.hpp>
#include <cudasafe/core/grid_indices.hpp>
#include <cudasafe/launch/config.hpp>
#include <cudasafe/layout/detail/divisor.hpp>
#include <cudasafe/layout/extents.hpp>

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// Deals a matrix's tiles to a persistent grid, so that blocks that run together share operands in
/// L2, and a cluster gets neighbouring tiles. Make it on the host, launch with `grid`, and in the
/// kernel write `for (auto [row, column] : order)`. Where the cluster does not divide the tiles,
/// some lie past the edge; TMA loads zeros for those, and stores nothing.
class tile_scheduler {
 public:
  /// Lets a derived class name its base by either name.
  using tile_order = tile_scheduler;

  /// `tiles` and `cluster` are (rows, columns). The order sweeps across `band` rows of tiles at a
  /// time.
  explicit tile_scheduler(const coords<2>& tiles, const coords<2>& cluster = {1, 1},
                          index64 band = 16, source_line where = {}) {
    detail::checked_volume(tiles, where);
    if (detail::checked_volume(cluster, where) < 1 || detail::volume(cluster) > 16 || band < 1) {
      detail::fail("a cluster has 1 to 16 blocks, and a band at least one row",
                   {{"blocks", detail::volume(cluster)}, {"band", band}}, where);
    }
    const index64 rows = ceil_div(tiles[0], cluster[0]);
    const index64 columns = ceil_div(tiles[1], cluster[1]);
    if (rows * columns > INT32_MAX)
      detail::fail("a tile order has at most 2^31 - 1 clusters",
                   {{"rows", rows}, {"columns", columns}}, where);
    const auto word = [](index64 value) { return narrow<std::uint32_t>(value); };
    cluster_rows_ = divisor(word(cluster[0]));
    cluster_shape_[0] = word(cluster[0]);
    cluster_shape_[1] = word(cluster[1]);
    count_ = word(rows * columns);
    if (count_ == 0) return;
    const index64 height = min(ceil_div(band, cluster[0]), rows);
    band_rows_ = word(height);
    full_bands_ = word(rows / height);
    columns_ = word(columns);
    band_size_ = divisor(word(height * columns));
    full_height_ = divisor(band_rows_);
    last_height_ = divisor(word(max(rows % height, 1)));
  }

  /// As many clusters as the device runs at once, or as there is work for.
  [[nodiscard]] config grid(threads block) const {
    const index64 size = index64{cluster_shape_[0]} * cluster_shape_[1];
    const config shape =
        occupy(block, blocks{min(size * count_, detail::max_blocks_x / size * size)});
    return size == 1 ? shape : shape.with(cudasafe::cluster{size});
  }

  /// The tile that block `rank` of a cluster gets in the cluster-sized piece of work numbered
  /// `number`.
  [[nodiscard]] CUDASAFE_HOST_DEVICE coords<2> tile(std::uint32_t number,
                                                    std::uint32_t rank) const {
    std::uint32_t column = band_size_.divide(number);
    const std::uint32_t row = (number < full_bands_ ? full_height_ : last_height_).divide(column);
    // Alternate bands run backwards, so each starts on columns that are still in L2.
    if (number % 2 == 1) column = columns_ - 1 - column;
    const std::uint32_t row_in_cluster = cluster_rows_.divide(rank);
    return {index64{number * band_rows_ + row} * cluster_shape_[0] + row_in_cluster,
            index64{column} * cluster_shape_[1] + rank};
  }

  /// Walks through the calling block's tiles.
  class iterator {
   public:
    __device__ coords<2> operator*() const {
      return scheduler_->tile(number_, cuda::ptx::get_sreg_cluster_ctarank());
    }
    __device__ void operator++() { number_ += cuda::ptx::get_sreg_nclusterid_x(); }
    __device__ bool operator!=(detail::range_end /*end*/) const {
      return number_ < scheduler_->count_;
    }

   private:
    friend struct detail::access;
    __device__ explicit iterator(const tile_scheduler& scheduler)
        : scheduler_(&scheduler), number_(cuda::ptx::get_sreg_clusterid_x()) {}

    const tile_scheduler* scheduler_;
    std::uint32_t number_;
  };

  /// The calling block's first tile.
  [[nodiscard]] __device__ iterator begin() const {
    detail::expect(cuda::ptx::get_sreg_cluster_nctarank() == cluster_shape_[0] * cluster_shape_[1],
                   "the launch's cluster is not the tile order's; launch with its grid()",
                   {"launched", cuda::ptx::get_sreg_cluster_nctarank()},
                   {"expected", cluster_shape_[0] * cluster_shape_[1]});
    return detail::access::make<iterator>(*this);
  }
  /// The end of its tiles.
  [[nodiscard]] __device__ static detail::range_end end() { return {}; }

 private:
  using divisor = detail::divisor<std::uint32_t>;

  // Sizes are in clusters.
  std::uint32_t cluster_shape_[2];
  std::uint32_t count_;
  std::uint32_t columns_ = 0;
  std::uint32_t band_rows_ = 0;
  std::uint32_t full_bands_ = 0;
  divisor cluster_rows_;
  divisor band_size_;
  divisor full_height_;
  divisor last_height_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma

template <>
struct cudasafe::argument_traits<cudasafe::wgmma::tile_scheduler> {};
