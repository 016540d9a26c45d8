// The kernel parameter that makes a launch dependent, and cannot be used before the wait.
#pragma once

#include <cudasafe/launch/dependent.hpp>
#include <cudasafe/launch/detail/launch_traits.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// A view, or a struct of views, that the previous kernel in the stream may still be using. As a
/// kernel parameter it takes the argument of a `View`, and lets the kernel start early where the
/// GPU can, as `dependent` does. All of the kernel's views must then be `pending`.
///
/// ```cpp
/// __global__ void double_after(cs::pending<cs::device_span<int>> input) {
///   const cs::device_span<int> values = input.wait();
/// ```
template <std::copy_constructible View>
class pending {
 public:
  /// Waits until the previous kernel has ended and its writes are visible, and returns the view.
  [[nodiscard]] __device__ View wait() const {
    wait_for_previous_kernel();
    return inside_;
  }

 private:
  friend struct detail::access;

  explicit pending(const View& view) : inside_(view) {}

  View inside_;
};

namespace detail {

template <std::copy_constructible View>
struct launch_traits<pending<View>> : wraps_view<pending<View>, View> {
  static constexpr bool waits = true;

  static pending<View> make(const View& view, conversion_context& /*context*/,
                            launch_shape& shape) {
    shape.may_start_early = true;
    return access::make_on_host<pending<View>>(view);
  }
};

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
