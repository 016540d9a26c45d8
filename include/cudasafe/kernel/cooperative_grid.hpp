// The kernel parameter that makes a launch cooperative, and synchronizes its grid.
#pragma once

#include <cooperative_groups.h>

#include <cudasafe/kernel/block.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// A grid whose blocks all run at once. As a kernel parameter it takes no argument, and makes the
/// launch `cooperative`. The launch throws if the grid does not fit the device, so use `occupy`.
///
/// ```cpp
/// __global__ void reverse_in_place(cs::cooperative_grid grid, cs::device_span<int> values) {
/// ```
class cooperative_grid {
 public:
  /// A barrier for all threads of the grid, which also orders their memory accesses. Checked builds
  /// trap if part of a block has left or is at another barrier.
  __device__ __forceinline__ void sync([[maybe_unused]] detail::meeting_point point = {}) const {
    if constexpr (CUDASAFE_CHECKED) any_block().sync(point);
    cooperative_groups::this_grid().sync();
  }

 private:
  friend struct detail::launch_traits<cooperative_grid>;

  explicit cooperative_grid(detail::no_argument /*from_launch*/) {}
};

namespace detail {

template <>
struct launch_traits<cooperative_grid> {
  using takes = no_argument;

  static cooperative_grid make(no_argument none, conversion_context& /*context*/,
                               launch_shape& shape) {
    shape.cooperative = true;
    return cooperative_grid(none);
  }
};

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
