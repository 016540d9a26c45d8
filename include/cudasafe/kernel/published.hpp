// A value that one thread hands to others while their kernels run.
#pragma once

#include <cuda/atomic>
#include <cuda/std/optional>
#include <cudasafe/core/detail/timeout.hpp>
#include <cudasafe/kernel/detail/collectives.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// An element that holds a value and its ready flag. The value can be read only through the flag,
/// and the flag raised only after the value. A thread that acquires the value also sees every write
/// that the publisher had made or seen before. `published<T>{}` is not ready, so fill a buffer with
/// that before each use.
///
/// ```cpp
/// const int before = block_number == 0 ? 0 : totals[block_number - 1].acquire();
/// totals[block_number].publish(before + own);
/// ```
template <detail::exchangeable T>
  requires(detail::inspect<T>().problem == detail::flaw::none && !detail::holds_views<T>)
class published {
  using flag = cuda::atomic_ref<unsigned, cuda::thread_scope_device>;

 public:
  /// Stores `value`, and then marks it ready.
  ///
  /// @pre It is not ready yet, and no other thread publishes it. Checked builds trap if not.
  __device__ void publish(const T& value, [[maybe_unused]] detail::check_site site = {}) {
    value_ = value;
    if constexpr (CUDASAFE_CHECKED) {
      const unsigned earlier = flag(ready_).exchange(1, cuda::memory_order_release);
      detail::expect(earlier == 0, "the value was already published; reset it between uses", {}, {},
                     site);
    } else {
      flag(ready_).store(1, cuda::memory_order_release);
    }
  }

  /// Waits until the value is ready, and returns it. Checked builds trap after
  /// `CUDASAFE_WAIT_SECONDS`.
  ///
  /// @pre The publisher has started, or is sure to start while this thread waits.
  [[nodiscard]] __device__ T acquire(detail::check_site site = {}) const {
    detail::spin_until([this] { return is_ready(); }, "a value was never published", {}, site);
    return value_;
  }

  /// The value, if it is ready.
  [[nodiscard]] __device__ cuda::std::optional<T> try_acquire() const {
    if (!is_ready()) return cuda::std::nullopt;
    return value_;
  }

 private:
  [[nodiscard]] __device__ bool is_ready() const {
    return flag(const_cast<unsigned&>(ready_)).load(cuda::memory_order_acquire) != 0;
  }

  T value_{};
  unsigned ready_ = 0;
};

template <detail::exchangeable T>
struct argument_traits<published<T>> : detail::synchronizing_element {};

}  // namespace cudasafe::inline CUDASAFE_ABI
