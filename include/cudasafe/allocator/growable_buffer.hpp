// A buffer that grows without moving, on virtual memory.
#pragma once

#include <cudasafe/memory/detail/range_memory.hpp>
#include <cudasafe/memory/detail/storage.hpp>
#include <cudasafe/runtime/stream.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Owns device memory whose address never changes. So resizing copies nothing, and views, graphs
/// and running kernels stay valid. It has the members and the lifetime rules of a `device_buffer`.
///
/// ```cpp
/// cs::growable_buffer<float> squares(stream, /*max_size=*/1'000'000'000);
/// ```
template <element T>
class growable_buffer : public detail::buffer_base<T> {
  static_assert(detail::require_reinterpretable<std::byte, T>());

 public:
  /// Makes an empty buffer on the stream's device. It reserves addresses for `max_size` elements,
  /// which takes no memory.
  ///
  /// @throws usage_error if `max_size` is negative, or exceeds the address space.
  growable_buffer(stream_ref stream, index64 max_size, source_line where = {})
      : detail::buffer_base<T>({detail::reserve_range(detail::handle_of(stream),
                                                      detail::bytes_for<T>(max_size, where), where),
                                0}),
        max_size_(max_size) {}
  CUDASAFE_MOVE_ONLY(growable_buffer);

  /// The most elements that the buffer can have.
  [[nodiscard]] index64 max_size() const noexcept { return max_size_; }

  /// Sets the number of elements. Added ones are uninitialized, and can be used at once on any
  /// stream. Shrinking frees no memory. Existing views keep their own lengths.
  ///
  /// @throws usage_error if `count` is negative or exceeds `max_size()`.
  /// @throws out_of_memory if the device has too little memory. The buffer is then unchanged.
  void resize(index64 count, source_line where = {}) {
    this->inside_.require_not_moved_from(where);
    detail::expect(count >= 0 && count <= max_size_, "a growable_buffer has 0 to max_size elements",
                   {"count", count}, {"max_size", max_size_}, where);
    auto& memory = static_cast<detail::range_memory&>(*this->inside_.block());
    memory.grow_to(count * sizeof(T), cudaMemHandleTypeNone, where);
    if (detail::sanitizer() != nullptr && count > largest_) {
      detail::poison_block(detail::service_stream(*memory.context, where), this->inside_.block(),
                           (count - largest_) * sizeof(T), detail::int32_element<T>, where,
                           largest_ * sizeof(T));
    }
    largest_ = max(largest_, count);
    this->inside_.set_count(count);
  }

 private:
  index64 max_size_;
  index64 largest_ = 0;
};

template <element T>
struct argument_traits<growable_buffer<T>> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
