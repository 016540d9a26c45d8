// The owner of a single value in device memory.
#pragma once

#include <cudasafe/memory/detail/upload.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Owns one `T` in device memory. A kernel receives it as a `device_ptr`. If `T` contains views,
/// the object is read-only, and keeps their owners' memory alive, to any depth.
///
/// ```cpp
/// cs::device_object<int> sum(stream, 0);
/// cs::launch(stream, one_thread, sum_tree, tree, sum);
/// ```
template <element T>
class device_object {
 public:
  /// The type of the value.
  using value_type = T;
  /// `T`, or `const T` if it holds views.
  using element_type = detail::viewed_element<T>;

  /// No object. Its view is null.
  device_object() = default;

  /// Uploads `value` to the stream's device.
  ///
  /// @throws usage_error if the stream is being captured, or a view in `value` has lost its owner.
  /// @throws out_of_memory if the device has too little memory.
  device_object(stream_ref stream, const T& value, source_line where = {}) {
    static_assert(detail::require_gpu_safe<T>());
    const std::span<const T> one(&value, 1);
    inside_ = detail::upload(stream, one, where);
  }
  CUDASAFE_PAGEABLE_CAPTURE device_object(const recorder&, const T&);
  CUDASAFE_MOVE_ONLY(device_object);

  /// A pointer to the object, for kernels.
  [[nodiscard]] device_ptr<element_type> view(source_line where = {}) & {
    return inside_.span<element_type>(where).begin();
  }
  /// A read-only pointer to the object.
  [[nodiscard]] device_ptr<const T> view(source_line where = {}) const& {
    return inside_.span<const T>(where).begin();
  }
  CUDASAFE_TEMPORARY_VIEW device_ptr<element_type> view() const&&;

  CUDASAFE_CONVERTS_TO_VIEW(device_ptr, element_type);

  CUDASAFE_HOST_ACCESS T& operator*() const;
  CUDASAFE_HOST_ACCESS T* operator->() const;

 private:
  friend struct detail::access;
  detail::storage inside_;
};

template <element T>
struct argument_traits<device_object<T>> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
