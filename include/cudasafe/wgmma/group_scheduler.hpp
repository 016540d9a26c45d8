// The tile scheduler of a grouped GEMM, whose groups' sizes are known only on the device.
#pragma once

#include <cudasafe/core/detail/thread_index.hpp>
#include <cudasafe/core/grid_indices.hpp>
#include <cudasafe/memory/device_span.hpp>

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// An output tile of one group.
struct group_work {
  /// The group's index.
  index64 group;
  /// The tile's first row, counted over all groups. It is not a multiple of the tile's height.
  index64 first_row;
  /// The row after the group's last, which may cut the tile.
  index64 end_row;
  /// The tile's index along N.
  index64 column;
};

/// Schedules tiles of `Rows` rows over a persistent grid, for groups of consecutive rows that each
/// have their own second operand, as the experts of a mixture do. Construct it in the kernel, and
/// launch that with `occupy` and no cluster. Every thread that iterates gets the same tiles.
///
/// ```cpp
/// const wgmma::group_scheduler<128> scheduler(ends, columns, rows);
/// for (const auto [group, first_row, end_row, column] : scheduler) {
///   // ...
/// }
/// ```
template <int Rows>
  requires(Rows > 0)
class group_scheduler {
 public:
  /// Group `g` has the rows from `ends[g - 1]`, or 0, up to `ends[g]`, and `columns` tiles along N.
  /// Within a group, the tiles are visited in bands of 16 rows of tiles, column by column.
  ///
  /// @pre The ends do not decrease, and are at most `rows`. Checked builds trap otherwise, and
  ///   unchecked ones clamp them.
  /// @pre There are fewer than 2^31 tiles.
  __device__ group_scheduler(device_span<const int> ends, index64 columns, index64 rows)
      : ends_(ends), columns_(narrow<std::uint32_t>(columns)), rows_(narrow<int>(rows)) {}

  /// Iterates over the calling block's tiles.
  class iterator {
   public:
    /// Returns the current tile.
    __device__ __forceinline__ group_work operator*() const {
      constexpr std::uint32_t band = 16;
      const std::uint32_t above = tile_ / (band * scheduler_->columns_) * band;
      const std::uint32_t in_band = tile_ - above * scheduler_->columns_;
      const std::uint32_t height = ::min(band, tile_rows() - above);
      return {group_, begin_ + static_cast<int>(above + in_band % height) * Rows, end_,
              static_cast<int>(in_band / height)};
    }
    /// Advances to the block's next tile.
    __device__ __forceinline__ void operator++() {
      tile_ += gridDim.x;
      find_group();
    }
    /// Returns whether the block has a tile left.
    __device__ bool operator!=(detail::range_end /*end*/) const {
      return group_ < scheduler_->ends_.size();
    }

   private:
    friend group_scheduler;
    __device__ __forceinline__ explicit iterator(const group_scheduler& scheduler)
        : scheduler_(&scheduler), tile_(blockIdx.x) {
      find_group();
    }

    [[nodiscard]] __device__ __forceinline__ std::uint32_t tile_rows() const {
      return (static_cast<std::uint32_t>(end_ - begin_) + Rows - 1) / Rows;
    }

    __device__ __forceinline__ void find_group() {
#pragma unroll 1
      while (tile_ >= tile_rows() * scheduler_->columns_) {
        tile_ -= tile_rows() * scheduler_->columns_;
        if (++group_ == scheduler_->ends_.size()) return;
        const int next = scheduler_->ends_[index64{group_}];
        detail::expect(next >= end_ && next <= scheduler_->rows_,
                       "the groups' ends must not decrease, or pass the last row",
                       {"group", group_}, {"end", next});
        begin_ = end_;
        end_ = ::max(::min(next, scheduler_->rows_), begin_);
      }
    }

    const group_scheduler* scheduler_;
    std::uint32_t tile_;  // counted from the group's first
    int group_ = -1;
    int begin_ = 0;
    int end_ = 0;
  };

  /// Returns an iterator to the calling block's first tile.
  [[nodiscard]] __device__ __forceinline__ iterator begin() const { return iterator(*this); }
  /// Returns the sentinel that ends the calling block's tiles.
  [[nodiscard]] __device__ static detail::range_end end() { return {}; }

 private:
  device_span<const int> ends_;
  std::uint32_t columns_;
  int rows_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma
