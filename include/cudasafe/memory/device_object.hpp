#pragma once

#include <cudasafe/memory/detail/upload.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Owns one `T` in device memory. If `T` holds views, it keeps their owners' memory alive, to any
/// depth, and is read-only itself.
template <element T>
class device_object {
 public:
  using value_type = T;
  /// `T`, or `const T` if it holds views.
  using element_type = detail::viewed_element<T>;

  /// No object. Its view is null.
  device_object() = default;

  /// Uploads `value` to the stream's device.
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
  /// A pointer to the object, read-only.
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
