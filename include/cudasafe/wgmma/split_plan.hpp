// The host's side of split-K and stream-K: the memory for partial sums, and their reduction.
//
// The reduction is a second kernel. So no block waits for another, no counter needs clearing, and
// the order of the additions is fixed.
#pragma once

#include <cudasafe/launch/dependent.hpp>
#include <cudasafe/launch/for_each.hpp>
#include <cudasafe/memory/device_buffer.hpp>
#include <cudasafe/wgmma/split_scheduler.hpp>
#include <optional>

template <>
struct cudasafe::argument_traits<cudasafe::detail::split_work_list> {};

namespace cudasafe::inline CUDASAFE_ABI::detail {

inline constexpr int reduction_threads = 128;
inline constexpr std::uint32_t reduction_batch = 12;

// `lanes` lanes of a warp share the parts of one vector. With one, a small result of
// many parts would wait for memory many times over.
template <int Rows, int Columns, class Finish, class... Views>
static __global__ void __launch_bounds__(reduction_threads)
    reduce_partial_sums(const __grid_constant__ split_work_list work, coords<2> shape,
                        device_span<const float4> sums, std::uint32_t lanes, Finish finish,
                        Views... views) {
  constexpr int tile_vectors = Rows * Columns / 4;
  const std::uint32_t divided = blockIdx.x;
  const std::uint32_t rank = blockIdx.z;
  const std::uint32_t in_warp = warp_threads / lanes;
  const std::uint32_t warp = (blockIdx.y * reduction_threads + threadIdx.x) / warp_threads;
  const std::uint32_t vector = warp * in_warp + lane() % in_warp;
  const coords<2> tile = work.tile(work.whole_items() + divided, rank);
  const index64 row = tile[0] * Rows + saved_tile<Columns>::first_row(vector);
  const index64 column = tile[1] * Columns + saved_tile<Columns>::first_column(vector);
  const bool is_inside = row < shape[0] && column < shape[1];
  const std::uint32_t first = work.first_slot(divided) + lane() / in_warp;
  const std::uint32_t end = is_inside ? work.last_slot(divided) + 1 : 0;
  allow_next_kernel();
  wait_for_previous_kernel();

  // The loads of a batch are in flight together.
  float total[4] = {};
  for (std::uint32_t batch = first; batch < end; batch += reduction_batch * lanes) {
    float4 parts[reduction_batch];
#pragma unroll
    for (std::uint32_t i = 0; i < reduction_batch; ++i) {
      const std::uint32_t slot = batch + i * lanes;
      const index64 saved = index64{slot} * work.cluster_blocks() + rank;
      parts[i] = slot < end ? sums[saved * tile_vectors + vector] : float4{};
    }
#pragma unroll
    for (std::uint32_t i = 0; i < reduction_batch; ++i) {
      total[0] += parts[i].x;
      total[1] += parts[i].y;
      total[2] += parts[i].z;
      total[3] += parts[i].w;
    }
  }
  for (std::uint32_t distance = in_warp; distance < warp_threads; distance *= 2) {
#pragma unroll
    for (int i = 0; i < 4; ++i) total[i] += __shfl_down_sync(all_lanes, total[i], distance);
  }
  if (!is_inside || lane() >= in_warp) return;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const index64 y = row + (i < 2 ? 0 : 8);
    const index64 x = column + i % 2;
    if (y < shape[0] && x < shape[1]) finish(y, x, total[i], views...);
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// Schedules the tiles of a product over a persistent grid, as a `tile_scheduler` does, and divides
/// some of them along K. It owns the memory for their partial sums. Launch a kernel that takes its
/// `split_scheduler`, and then call `reduce`. The same plan gives the same bits on every run.
///
/// ```cpp
/// wgmma::split_plan<64, 64> plan(stream, c.shape(), steps, split);
/// cs::launch(stream, plan.grid(cs::threads{128}), multiply_split, a_map, b_map, plan, c);
/// plan.reduce(stream, write_to{}, c);
/// ```
template <int Rows, int Columns>
  requires(Rows > 0 && Rows % 64 == 0 && Columns > 0 && Columns % 8 == 0)
class split_plan {
 public:
  /// Plans a result of `shape` elements, each tile of which takes `steps` steps along K. `cluster`
  /// and `band` are as for a `tile_scheduler`. If no tile is divided, nothing is allocated.
  ///
  /// @throws usage_error as a `tile_scheduler` does, if `steps` or a member of `split` is negative,
  ///   if a wave is smaller than a cluster, or if the divided tiles have 2^31 steps in all.
  /// @throws out_of_memory if the device has no room for the partial sums.
  split_plan(stream_ref stream, const coords<2>& shape, index64 steps, k_split split = {},
             const coords<2>& cluster = {1, 1}, index64 band = 16, source_line where = {})
      : work_(tile_scheduler(count_tiles(shape, where), cluster, band, where), steps, split, where),
        shape_(shape) {
    if (work_.slots() > 0)
      partial_sums_.emplace(stream, work_.slots() * work_.cluster_blocks() * Rows * Columns, where);
  }
  CUDASAFE_MOVE_ONLY(split_plan);

  /// Returns the launch configuration: as many clusters as the device can run at once, or fewer if
  /// there is less work.
  [[nodiscard]] config grid(threads block) const { return work_.grid(block); }

  /// Returns the view that a kernel takes. A launch also converts the plan to it implicitly.
  [[nodiscard]] split_scheduler<Rows, Columns> view(source_line where = {}) & {
    return detail::access::make_on_host<split_scheduler<Rows, Columns>>(detail::split_state{
        work_, shape_, partial_sums_ ? partial_sums_->view(where) : device_span<float>()});
  }
  CUDASAFE_TEMPORARY_VIEW split_scheduler<Rows, Columns> view() &&;

  /// Adds the partial sums in a fixed order, and calls `finish(row, column, sum, arguments...)` on
  /// the device for each element of the result that is in a divided tile. If there are none, it
  /// enqueues nothing. `finish` and the arguments are as for `for_each`.
  ///
  /// @pre The kernel that saves the sums comes earlier in `stream`, and has saved every part.
  template <std::copy_constructible Finish, class... Arguments>
  void reduce(detail::stream_at stream, const Finish& finish, Arguments&&... arguments) const {
    if (!partial_sums_) return;
    using saved = detail::saved_tile<Columns>;
    const index64 vectors = ceil_div(min(shape_[0], Rows), saved::warp_rows) * saved::warp_vectors;
    const index64 parts = ceil_div(work_.slots(), work_.divided_items()) - 1;
    std::uint32_t lanes = 1;
    while (lanes < 8 && parts > lanes * detail::reduction_batch) lanes *= 2;
    const blocks all{work_.divided_items(), ceil_div(vectors * lanes, detail::reduction_threads),
                     work_.cluster_blocks()};
    launch(stream, {all, threads{detail::reduction_threads}, dependent},
           detail::reduce_partial_sums<Rows, Columns, Finish, detail::view_type<Arguments>...>,
           work_, shape_, partial_sums_->view(stream.where).template as<float4>(), lanes, finish,
           arguments...);
  }

 private:
  static coords<2> count_tiles(const coords<2>& shape, source_line where) {
    detail::checked_volume(shape, where);
    return {ceil_div(shape[0], Rows), ceil_div(shape[1], Columns)};
  }

  detail::split_work_list work_;
  coords<2> shape_;
  std::optional<device_buffer<float>> partial_sums_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma

template <int Rows, int Columns>
struct cudasafe::argument_traits<cudasafe::wgmma::split_plan<Rows, Columns>>
    : cudasafe::detail::owner_of_view {};
