// The arithmetic of split-K and stream-K.
//
// A work item is one tile for each block of a cluster. The first items stay whole. The steps of the
// others are laid end to end and cut into even pieces, and each cluster takes whole items and
// pieces in turn. The part of item `i` that lies in piece `p` is saved in slot `p + i`, which no
// other part has.
#pragma once

#include <cudasafe/wgmma/k_split.hpp>
#include <cudasafe/wgmma/tile_scheduler.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class split_work_list {
  using wide_divisor = divisor<std::uint64_t>;

 public:
  static constexpr std::uint32_t no_slot = ~0U;

  struct part {
    std::uint32_t item;
    std::uint32_t first_step;
    std::uint32_t steps;
    std::uint32_t slot;
  };

  split_work_list(const wgmma::tile_scheduler& tiles, index64 steps, wgmma::k_split split,
                  source_line where)
      : tiles_(tiles), whole_(tiles.count_) {
    expect(steps >= 0 && steps <= INT32_MAX, "a product has 0 to 2^31 - 1 steps", {"steps", steps},
           {}, where);
    steps_ = narrow<std::uint32_t>(steps);
    const index64 clusters = split.wave / tiles.cluster_blocks();
    expect(split.parts >= 0 && (clusters > 0 || (split.wave == 0 && split.parts > 0)),
           "a split needs at least one part, and a wave at least one cluster",
           {"parts", split.parts}, {"wave", split.wave}, where);
    const index64 items = tiles.count_;
    const index64 divided = clusters == 0 ? items : items % clusters;
    const index64 pieces =
        split.parts == 0 ? min(clusters, divided * steps) : divided * min(split.parts, steps);
    if (pieces <= divided) return;
    expect(whole_ + divided * steps <= INT32_MAX, "the divided tiles have too many steps in all",
           {"tiles", divided}, {"steps", steps}, where);
    whole_ -= narrow<std::uint32_t>(divided);
    pieces_ = narrow<std::uint32_t>(pieces);
    divided_steps_ = narrow<std::uint32_t>(divided * steps);
    by_steps_ = divisor<std::uint32_t>(steps_);
    by_pieces_ = wide_divisor(pieces_);
    by_divided_steps_ = wide_divisor(divided_steps_);
  }

  [[nodiscard]] CUDASAFE_HOST_DEVICE std::uint32_t cluster_blocks() const {
    return tiles_.cluster_blocks();
  }
  [[nodiscard]] CUDASAFE_HOST_DEVICE std::uint32_t whole_items() const { return whole_; }
  [[nodiscard]] std::uint32_t divided_items() const { return tiles_.count_ - whole_; }
  [[nodiscard]] index64 slots() const { return index64{pieces_} + divided_items(); }
  // Whole items and pieces are numbered together.
  [[nodiscard]] CUDASAFE_HOST_DEVICE std::uint32_t size() const { return whole_ + pieces_; }
  [[nodiscard]] config grid(threads block) const { return tiles_.grid_for(size(), block); }
  __device__ void expect_own_cluster() const { tiles_.expect_own_cluster(); }

  [[nodiscard]] CUDASAFE_HOST_DEVICE coords<2> tile(std::uint32_t item, std::uint32_t rank) const {
    return tiles_.tile(item, rank);
  }

  // The first of the divided steps that belongs to `number` or to a later one.
  [[nodiscard]] CUDASAFE_HOST_DEVICE std::uint32_t first_step_of(std::uint32_t number) const {
    if (number <= whole_) return 0;
    std::uint64_t step = std::uint64_t{number - whole_} * divided_steps_;
    by_pieces_.divide(step);
    return static_cast<std::uint32_t>(step);
  }

  // The part of `number` that starts at the divided step `step`, which a whole item ignores.
  [[nodiscard]] CUDASAFE_HOST_DEVICE part part_at(std::uint32_t number, std::uint32_t step) const {
    if (number < whole_) return {number, 0, steps_, no_slot};
    const std::uint32_t in_piece = first_step_of(number + 1) - step;
    const std::uint32_t first = by_steps_.divide(step);
    const std::uint32_t in_item = steps_ - first;
    return {whole_ + step, first, in_piece < in_item ? in_piece : in_item, number - whole_ + step};
  }

  // The slots of the `divided`th divided item are consecutive, in the order of K.
  [[nodiscard]] CUDASAFE_HOST_DEVICE std::uint32_t first_slot(std::uint32_t divided) const {
    return piece_of(divided * steps_) + divided;
  }
  [[nodiscard]] CUDASAFE_HOST_DEVICE std::uint32_t last_slot(std::uint32_t divided) const {
    return piece_of((divided + 1) * steps_ - 1) + divided;
  }

 private:
  [[nodiscard]] CUDASAFE_HOST_DEVICE std::uint32_t piece_of(std::uint32_t step) const {
    std::uint64_t piece = std::uint64_t{step + 1} * pieces_ - 1;
    by_divided_steps_.divide(piece);
    return static_cast<std::uint32_t>(piece);
  }

  wgmma::tile_scheduler tiles_;
  std::uint32_t whole_;
  std::uint32_t steps_ = 0;
  std::uint32_t pieces_ = 0;
  std::uint32_t divided_steps_ = 0;
  divisor<std::uint32_t> by_steps_;
  wide_divisor by_pieces_;
  wide_divisor by_divided_steps_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
