#pragma once

#include <cudasafe/memory/fill.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Owns elements in device memory. It can be destroyed at any time, without waiting: the memory is
/// reused only after all work and all graphs that were given it are over.
template <element T>
class device_buffer : public detail::buffer_base<T> {
 public:
  /// An empty buffer.
  device_buffer() = default;

  /// `count` uninitialised elements on the stream's device.
  device_buffer(stream_ref stream, index64 count, source_line where = {})
      : device_buffer(detail::device_storage<T>(detail::handle_of(stream), count, where)) {
    static_assert(!detail::holds_views<T>,
                  "cudasafe: elements that hold views are read-only, and need their values now; "
                  "use to_device");
  }

  /// `count` copies of `value` on the stream's device.
  device_buffer(stream_ref stream, index64 count, const T& value, source_line where = {})
      : device_buffer(detail::device_storage<T>(detail::handle_of(stream), count, where)) {
    detail::fill_fresh(detail::handle_of(stream), this->inside_, value, where);
  }

  CUDASAFE_MOVE_ONLY(device_buffer);

  /// A new buffer with the same contents, on the stream's device.
  [[nodiscard]] device_buffer clone(stream_ref stream, source_line where = {}) const {
    return resized(stream, this->size(), where);
  }

  /// Moves to a new allocation of `count` elements, and keeps the first ones. Added elements are
  /// uninitialised. Earlier views become stale, and earlier graphs keep the old allocation.
  void resize(stream_ref stream, index64 count, source_line where = {}) {
    static_assert(!detail::holds_views<T>,
                  "cudasafe: elements that hold views are read-only; upload a new buffer");
    *this = resized(stream, count, where);
  }

 private:
  friend struct detail::access;

  explicit device_buffer(detail::storage elements) noexcept
      : detail::buffer_base<T>(std::move(elements)) {}

  [[nodiscard]] device_buffer resized(stream_ref stream, index64 count, source_line where) const {
    const device_span<const T> old = this->view(where);
    device_buffer fresh(detail::device_storage<T>(detail::handle_of(stream), count, where));
    const index64 common = min(count, old.size());
    if (common == 0) return fresh;
    detail::resource& block = *fresh.inside_.block();
    if constexpr (detail::holds_views<T>) detail::keep_contents(block, *this->inside_.block());
    detail::copy_bytes(detail::handle_of(stream),
                       detail::endpoint_of(old.subspan(index64{0}, common)),
                       detail::endpoint_of(fresh.subspan(index64{0}, common)), where, &block);
    return fresh;
  }
};

template <element T>
struct argument_traits<device_buffer<T>> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
