// A kernel's side of split-K and stream-K: its work, and where its partial sums go.
#pragma once

#include <cudasafe/wgmma/accumulator.hpp>
#include <cudasafe/wgmma/detail/split_work_list.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A saved tile keeps the order of the registers, so that a warp's stores fill whole cache lines.
// Each float4 is one thread's two adjacent elements, in two rows that are 8 apart.
template <int Columns>
struct saved_tile {
  static constexpr int warp_rows = 16;
  static constexpr int warp_vectors = warp_rows * Columns / 4;

  __device__ static std::uint32_t vector_at(int row, int group) {
    return static_cast<std::uint32_t>(row / warp_rows * warp_vectors + group * 32) + lane();
  }
  __device__ static std::uint32_t first_row(std::uint32_t vector) {
    return vector / warp_vectors * warp_rows + vector % 32 / 4;
  }
  __device__ static std::uint32_t first_column(std::uint32_t vector) {
    return vector % warp_vectors / 32 * 8 + vector % 4 * 2;
  }
};

struct split_state {
  split_work_list work;
  coords<2> shape;
  // For each slot and each block of the cluster, one `saved_tile`.
  device_span<float> partial_sums;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// An output tile, and the steps along K that one block multiplies for it.
class tile_work {
 public:
  /// Makes work of no steps, so that a `tma::plain` can hold one.
  tile_work() = default;

  /// The tile's index along M.
  index64 row;
  /// The tile's index along N.
  index64 column;
  /// The first step.
  int first_step = 0;
  /// The number of steps.
  int steps = 0;

  /// Whether the sum must go to `split_scheduler::save`, and not to the result.
  [[nodiscard]] CUDASAFE_HOST_DEVICE bool is_partial() const {
    return inside_ != detail::split_work_list::no_slot;
  }

 private:
  friend struct detail::access;
  CUDASAFE_HOST_DEVICE tile_work(const coords<2>& tile, const detail::split_work_list::part& part)
      : row(tile[0]),
        column(tile[1]),
        first_step(static_cast<int>(part.first_step)),
        steps(static_cast<int>(part.steps)),
        inside_(part.slot) {}

  std::uint32_t inside_ = detail::split_work_list::no_slot;
};

/// A kernel's view of a `split_plan` with tiles of `Rows` by `Columns`. Like a `tile_scheduler`, it
/// lists the calling block's work, which can lie past the edge of the result.
///
/// ```cpp
/// for (const wgmma::tile_work work : scheduler) {
///   // ... add the steps from work.first_step to sum
///   if (work.is_partial()) {
///     scheduler.save(work, sum, group.index());
///     continue;
///   }
///   // ... store the tile
/// }
/// ```
template <int Rows, int Columns>
class split_scheduler {
 public:
  /// Iterates over the calling block's work.
  class iterator {
   public:
    /// Returns the current work.
    __device__ __forceinline__ tile_work operator*() const {
      const detail::split_work_list::part part = list_->part_at(number_, step_);
      return detail::access::make<tile_work>(
          list_->tile(part.item, cuda::ptx::get_sreg_cluster_ctarank()), part);
    }
    /// Advances to the block's next work.
    __device__ __forceinline__ void operator++() {
      if (number_ >= list_->whole_items()) {
        step_ += list_->part_at(number_, step_).steps;
        if (step_ < list_->first_step_of(number_ + 1)) return;
      }
      number_ += cuda::ptx::get_sreg_nclusterid_x();
      step_ = list_->first_step_of(number_);
    }
    /// Returns whether the block has work left.
    __device__ bool operator!=(detail::range_end /*end*/) const { return number_ < list_->size(); }

   private:
    friend struct detail::access;
    CUDASAFE_HOST_DEVICE iterator(const detail::split_work_list& list, std::uint32_t first)
        : list_(&list), number_(first), step_(list.first_step_of(first)) {}

    const detail::split_work_list* list_;
    std::uint32_t number_;
    std::uint32_t step_;
  };

  /// Returns an iterator to the calling block's first work.
  ///
  /// @pre The kernel was launched with the cluster size of `split_plan::grid`. Checked builds trap
  ///   otherwise.
  [[nodiscard]] __device__ iterator begin() const {
    inside_.work.expect_own_cluster();
    return detail::access::make<iterator>(inside_.work, cuda::ptx::get_sreg_clusterid_x());
  }
  /// Returns the sentinel that ends the calling block's work.
  [[nodiscard]] __device__ static detail::range_end end() { return {}; }

  /// Saves a partial sum for `split_plan::reduce`. If the accumulator has fewer rows than the tile,
  /// `part` selects the rows, in units of its height.
  ///
  /// @pre `work.is_partial()`. Checked builds trap otherwise.
  template <int PartRows>
    requires(Rows % PartRows == 0)
  __device__ __forceinline__ void save(const tile_work& work,
                                       const accumulator<PartRows, Columns>& sum,
                                       int part = 0) const {
    detail::expect(work.is_partial() && part >= 0 && part < Rows / PartRows,
                   "only a part of a divided tile can be saved", {"part", part},
                   {"steps", work.steps});
    const index64 tile = index64{detail::access::inside(work)} * inside_.work.cluster_blocks() +
                         cuda::ptx::get_sreg_cluster_ctarank();
    auto* const vectors = reinterpret_cast<float4*>(
        inside_.partial_sums.subspan((tile * Rows + part * PartRows) * Columns, PartRows * Columns)
            .data());
    const index64 rows_left = inside_.shape[0] - work.row * Rows - part * PartRows;
    auto& state = detail::access::inside(sum);
    state.begin_register_access();
#pragma unroll
    for (int slot = 0; slot < 2 * PartRows / detail::block_rows; slot += 2) {
      const int row = detail::thread_row(slot);
      if (row >= rows_left) continue;
#pragma unroll
      for (int group = 0; group < Columns / 8; ++group) {
        vectors[detail::saved_tile<Columns>::vector_at(row, group)] = {
            state.at(slot, group, 0), state.at(slot, group, 1), state.at(slot + 1, group, 0),
            state.at(slot + 1, group, 1)};
      }
    }
  }

 private:
  friend struct detail::access;
  explicit split_scheduler(const detail::split_state& state) : inside_(state) {}

  detail::split_state inside_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma

template <int Rows, int Columns>
struct cudasafe::argument_traits<cudasafe::wgmma::split_scheduler<Rows, Columns>> {
  template <class Visit>
  static void views(const wgmma::split_scheduler<Rows, Columns>& value, Visit& visit) {
    visit(detail::access::inside(value).partial_sums);
  }
};
