// The owner of an array in device memory.
#pragma once

#include <cudasafe/memory/detail/upload.hpp>
#include <cudasafe/memory/fill.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

class memory_resource;

/// Owns an array in device memory. It can be destroyed at any time, without synchronizing: the
/// memory is reused only after all work that uses it has finished and no graph refers to it.
///
/// ```cpp
/// cs::device_buffer<float> y(stream, x.size(), 2.0f);
/// cs::launch(stream, cs::cover(y.size()), saxpy, 3.0f, x, y);
/// ```
template <element T>
class device_buffer : public detail::buffer_base<T> {
 public:
  /// An empty buffer.
  device_buffer() = default;

  /// Allocates `count` uninitialized elements on the stream's device.
  ///
  /// @throws usage_error if `count` is negative, or the size in bytes overflows.
  /// @throws out_of_memory if the device has too little memory, even after pending frees.
  device_buffer(stream_ref stream, index64 count, source_line where = {})
      : device_buffer(detail::device_storage<T>(detail::handle_of(stream), count, where)) {
    static_assert(!detail::holds_views<T>,
                  "cudasafe: elements that hold views are read-only, and need their values now; "
                  "use to_device");
  }

  /// Allocates `count` copies of `value` on the stream's device. Uses of the buffer on other
  /// streams are ordered after this initialization. For zeros write `T{}`, because a bare `{}` does
  /// not select this constructor.
  ///
  /// @throws usage_error if `count` is negative, or the size in bytes overflows.
  /// @throws out_of_memory if the device has too little memory, even after pending frees.
  device_buffer(stream_ref stream, index64 count, const T& value, source_line where = {})
      : device_buffer(detail::device_storage<T>(detail::handle_of(stream), count, where)) {
    detail::fill_new_storage(detail::handle_of(stream), this->inside_, value, where);
  }

  /// Allocates `count` uninitialized elements from a `memory_resource`, which
  /// `<cudasafe/allocator.hpp>` defines. It also throws what that resource does.
  template <std::same_as<memory_resource> Resource>
  device_buffer(stream_ref stream, index64 count, const Resource& from, source_line where = {})
      : device_buffer(detail::device_storage<T>(detail::handle_of(stream), count, where,
                                                detail::access::inside(from).get())) {
    static_assert(!detail::holds_views<T>,
                  "cudasafe: elements that hold views are read-only, and need their values now; "
                  "use to_device");
  }

  /// Allocates `count` copies of `value` from a `memory_resource`.
  template <std::same_as<memory_resource> Resource>
  device_buffer(stream_ref stream, index64 count, const T& value, const Resource& from,
                source_line where = {})
      : device_buffer(stream, count, from, where) {
    detail::fill_new_storage(detail::handle_of(stream), this->inside_, value, where);
  }

  /// Uploads a contiguous host range of `T`, as `to_device` does. The result is always flat, even
  /// if a `T` is itself a range.
  ///
  /// @throws usage_error if the stream is being captured, or a view in `values` has lost its owner.
  /// @throws out_of_memory if the device has too little memory.
  template <detail::host_range_of<T> Range>
  device_buffer(stream_ref stream, const Range& values, source_line where = {})
      : device_buffer(detail::upload(stream, values, where)) {}

  template <detail::host_range_of<T> Range>
  CUDASAFE_PAGEABLE_CAPTURE device_buffer(const recorder&, const Range&);

  CUDASAFE_MOVE_ONLY(device_buffer);

  /// Returns a new buffer with the same contents, on the stream's device.
  [[nodiscard]] device_buffer clone(stream_ref stream, source_line where = {}) const {
    return resized(stream, this->size(), where);
  }

  /// Moves to a new allocation of `count` elements on the stream's device, and copies the elements
  /// that fit. Added elements are uninitialized. Existing views become stale, and existing graphs
  /// go on using the old allocation.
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
    const detail::stream_handle& handle = detail::handle_of(stream);
    const detail::owner<detail::memory_block>& former = this->inside_.block();
    device_buffer fresh(detail::device_storage<T>(
        handle, count, where,
        former && former->device == handle.device ? former->taken_from : nullptr));
    const index64 common = min(count, old.size());
    if (common == 0) return fresh;
    detail::memory_block& block = *fresh.inside_.block();
    if constexpr (detail::holds_views<T>) {
      detail::keep_contents(
          block, *former,
          index64{detail::word_of(block.address)} - index64{detail::word_of(former->address)});
    }
    detail::copy_bytes(handle, detail::endpoint_of(old.subspan(index64{0}, common)),
                       detail::endpoint_of(fresh.subspan(index64{0}, common)), where, &block);
    return fresh;
  }
};

template <element T>
struct argument_traits<device_buffer<T>> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
