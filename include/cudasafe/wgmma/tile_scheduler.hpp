// The tile scheduler of a persistent kernel.
#pragma once

#include <cuda/ptx>
#include <cudasafe/core/detail/access.hpp>
#include <cudasafe/core/grid_indices.hpp>
#include <cudasafe/launch/config.hpp>
#include <cudasafe/layout/detail/divisor.hpp>
#include <cudasafe/layout/extents.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {
class split_work_list;
}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// Schedules output tiles over a persistent grid. Blocks that run at the same time get tiles whose
/// operands overlap in L2, and the blocks of a cluster get adjacent tiles. Construct it on the
/// host, launch with its `grid`, and iterate over it in the kernel. A kernel whose sizes are on the
/// device can also construct one.
///
/// If the cluster's shape does not divide the tile counts, some blocks get tiles past the edge of
/// the matrix. TMA loads those as out-of-bounds fill and does not store them, but other accesses
/// need a bounds check.
///
/// ```cpp
/// const wgmma::tile_scheduler scheduler(tiles, cluster);
/// cs::launch(stream, scheduler.grid(cs::threads{1}), count_tiles, scheduler, visits);
/// // ... and in the kernel:
/// for (const auto [i, j] : scheduler) {
///   if (i < visits.extent(0) && j < visits.extent(1)) atomicAdd(&visits(i, j), 1);
/// }
/// ```
class tile_scheduler {
 public:
  /// Lets a derived class name its base by either name.
  using tile_order = tile_scheduler;

  /// Schedules `tiles` over clusters of `cluster_shape`. Both are (rows, columns). The tiles are
  /// visited in bands of `band` rows, rounded up to whole clusters, and column by column within
  /// each band.
  ///
  /// @throws usage_error if a count is negative, the cluster does not have 1 to 16 blocks, `band`
  ///   is below 1, or the tiles fill more than 2^31 - 1 clusters.
  // The template keeps g++ from also reading `tile_scheduler({2, 2})` as a copy of a scheduler.
  template <class Shape = coords<2>>
    requires(!integer<Shape> && std::is_convertible_v<Shape, coords<2>>)
  CUDASAFE_HOST_DEVICE explicit tile_scheduler(const coords<2>& tiles,
                                               const Shape& cluster_shape = {1, 1},
                                               index64 band = 16, source_line where = {}) {
    const coords<2> cluster = cluster_shape;
    detail::checked_volume(tiles, where);
    const index64 blocks = detail::checked_volume(cluster, where);
    detail::expect(blocks >= 1 && blocks <= 16 && band >= 1,
                   "a cluster has 1 to 16 blocks, and a band at least one row", {"blocks", blocks},
                   {"band", band}, where);
    const index64 rows = ceil_div(tiles[0], cluster[0]);
    const index64 columns = ceil_div(tiles[1], cluster[1]);
    detail::expect(rows * columns <= INT32_MAX, "a tile order has at most 2^31 - 1 clusters",
                   {"rows", rows}, {"columns", columns}, where);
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

  /// Returns the launch configuration: as many clusters as the device can run at once, or fewer if
  /// there is less work.
  [[nodiscard]] config grid(threads block) const { return grid_for(count_, block); }

  /// Returns the (row, column) of the tile that the block with cluster rank `rank` gets in work
  /// item `number`. A work item is one tile for each block of a cluster.
  [[nodiscard]] CUDASAFE_HOST_DEVICE coords<2> tile(std::uint32_t number,
                                                    std::uint32_t rank) const {
    std::uint32_t column = band_size_.divide(number);
    const std::uint32_t row = (number < full_bands_ ? full_height_ : last_height_).divide(column);
    // Odd bands run backward, so that each band starts on columns that are still in L2.
    if (number % 2 == 1) column = columns_ - 1 - column;
    const std::uint32_t row_in_cluster = cluster_rows_.divide(rank);
    return {index64{number * band_rows_ + row} * cluster_shape_[0] + row_in_cluster,
            index64{column} * cluster_shape_[1] + rank};
  }

  /// Iterates over the calling block's tiles.
  class iterator {
   public:
    /// Returns the current tile's (row, column).
    __device__ coords<2> operator*() const {
      return scheduler_->tile(number_, cuda::ptx::get_sreg_cluster_ctarank());
    }
    /// Advances to the block's next tile.
    __device__ void operator++() { number_ += cuda::ptx::get_sreg_nclusterid_x(); }
    /// Returns whether the block has a tile left.
    __device__ bool operator!=(detail::range_end /*end*/) const {
      return number_ < scheduler_->count_;
    }

   private:
    friend struct detail::access;
    CUDASAFE_HOST_DEVICE iterator(const tile_scheduler& scheduler, std::uint32_t first)
        : scheduler_(&scheduler), number_(first) {}

    const tile_scheduler* scheduler_;
    std::uint32_t number_;
  };

  /// Returns an iterator to the calling block's first tile.
  ///
  /// @pre The kernel was launched with the cluster size of `grid`. Checked builds trap otherwise.
  [[nodiscard]] __device__ iterator begin() const {
    expect_own_cluster();
    return detail::access::make<iterator>(*this, cuda::ptx::get_sreg_clusterid_x());
  }
  /// Returns the sentinel that ends the calling block's tiles.
  [[nodiscard]] __device__ static detail::range_end end() { return {}; }

 private:
  friend class detail::split_work_list;
  using divisor = detail::divisor<std::uint32_t>;

  [[nodiscard]] CUDASAFE_HOST_DEVICE std::uint32_t cluster_blocks() const {
    return cluster_shape_[0] * cluster_shape_[1];
  }

  [[nodiscard]] config grid_for(index64 clusters, threads block) const {
    const index64 size = cluster_blocks();
    const config shape =
        occupy(block, blocks{min(size * clusters, detail::max_blocks_x / size * size)});
    return size == 1 ? shape : shape.with(cudasafe::cluster{size});
  }

  __device__ void expect_own_cluster() const {
    detail::expect(cuda::ptx::get_sreg_cluster_nctarank() == cluster_blocks(),
                   "the launch's cluster is not the tile order's; launch with its grid()",
                   {"launched", cuda::ptx::get_sreg_cluster_nctarank()},
                   {"expected", cluster_blocks()});
  }

  // The cluster shape is in blocks. The counts of rows, columns and work items are in clusters.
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
