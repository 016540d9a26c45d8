// A buffer to which threads append, which cannot be overrun and reports what did not fit.
#pragma once

#include <cudasafe/kernel/atomic_view.hpp>
#include <cudasafe/memory/transfer.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// The view through which a kernel appends to an `append_buffer`.
template <element T>
class appender {
 public:
  /// The type of the elements.
  using value_type = T;

  /// The number of elements that fit.
  [[nodiscard]] CUDASAFE_HOST_DEVICE index64 capacity() const { return inside_.slots.size(); }

  /// Appends `value`, and returns true, or returns false if the buffer is full. Either way the host
  /// learns of an overflow. The threads' values arrive in no particular order.
  // NOLINTNEXTLINE(modernize-use-nodiscard): the host reports an overflow
  __device__ bool push(const T& value) const {
    const index64 slot = inside_.pushes[0].fetch_add(1);
    if (slot >= capacity()) return false;
    inside_.slots[slot] = value;
    return true;
  }

 private:
  friend struct detail::access;

  appender(device_span<T> slots, device_span<unsigned long long> pushes) : inside_{slots, pushes} {}

  struct {
    device_span<T> slots;
    atomic_span<unsigned long long> pushes;  // 64 bits, so that it cannot wrap
  } inside_;
};

template <element T>
struct argument_traits<appender<T>> {
  template <class Visit>
  static void views(const appender<T>& value, Visit& visit) {
    const auto& inside = detail::access::inside(value);
    visit.limited_to(detail::access_mode::atomic)(inside.slots, inside.pushes);
  }
};

/// Owns room for `capacity` elements, and a count of those that kernels have appended. A kernel
/// receives it as an `appender`.
///
/// ```cpp
/// cs::append_buffer<float> kept(stream, values.size());
/// cs::launch(stream, cs::occupy(), keep_above, values, threshold, kept);
/// const std::vector<float> result = cs::to_host(stream, kept.items(stream));
/// ```
template <element T>
  requires(!detail::holds_views<T>)
class append_buffer {
 public:
  /// The type of the elements.
  using value_type = T;

  /// Allocates an empty buffer on the stream's device.
  ///
  /// @throws usage_error if `capacity` is negative.
  /// @throws out_of_memory if the device has too little memory.
  append_buffer(stream_ref stream, index64 capacity, source_line where = {})
      : slots_(stream, capacity, where), pushes_(stream, 1, 0, where) {}
  CUDASAFE_MOVE_ONLY(append_buffer);

  /// The number of elements that fit.
  [[nodiscard]] index64 capacity() const noexcept { return slots_.size(); }

  /// Synchronizes the stream, and returns the number of calls to `push`. It exceeds `capacity()`
  /// after an overflow, and is then the capacity that was needed.
  [[nodiscard]] index64 pushes(stream_ref stream, source_line where = {}) const {
    return to_host(stream, pushes_, where)[0];
  }

  /// Synchronizes the stream, and returns a view of the appended elements.
  ///
  /// @throws usage_error if some did not fit.
  [[nodiscard]] device_span<T> items(stream_ref stream, source_line where = {}) & {
    const index64 count = pushes(stream, where);
    detail::expect(count <= capacity(),
                   "more elements were appended than fit; make the buffer larger",
                   {"appended", count}, {"capacity", capacity()}, where);
    return slots_.first(count, where);
  }

  /// Empties the buffer, in stream order.
  void clear(stream_ref stream, source_line where = {}) { fill(stream, pushes_, 0, where); }

  /// The view for kernels.
  [[nodiscard]] appender<T> view(source_line where = {}) & {
    return detail::access::make_on_host<appender<T>>(slots_.view(where), pushes_.view(where));
  }
  /// Converts to its view.
  operator appender<T>() & { return view(detail::nowhere()); }

 private:
  device_buffer<T> slots_;
  device_buffer<unsigned long long> pushes_;
};

template <element T>
struct argument_traits<append_buffer<T>> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
