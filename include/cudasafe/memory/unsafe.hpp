// The ways from tracked memory to raw pointers, and back.
#pragma once

#include <cudasafe/memory/device_buffer.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// The ways round cudasafe's checks, gathered so that one search finds their uses.
namespace unsafe {

/// The device address of an owner or view. Work that is given it is not tracked: prefer `enqueue`.
template <class Source>
  requires requires(detail::view_type<Source> view) {
    detail::traits_of<decltype(view)>::pointer(view);
  }
[[nodiscard]] auto raw_pointer(Source&& source) {
  return detail::traits_of<detail::view_type<Source>>::pointer(detail::view_of(source));
}

/// A view of any address, with no check and no owner. Also works in kernels.
template <element T>
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span<T> span_at(T* pointer,
                                                                    index64 count) noexcept {
  return detail::make_span(pointer, count);
}

/// Hands a buffer's memory to the caller, who frees it with `cudaFreeAsync`. Work given to `stream`
/// from now on follows all earlier uses of it.
template <element T>
[[nodiscard]] T* release(stream_ref stream, device_buffer<T>&& buffer, source_line where = {}) {
  const detail::storage& elements = detail::access::inside(buffer);
  T* const pointer = raw_pointer(elements.span<T>(where));
  if (elements.block()) detail::disown(detail::handle_of(stream), *elements.block(), where);
  // A large buffer that was made under capture is not the pool's, so the caller gets a copy that
  // is.
  if (elements.block() && elements.block()->history != nullptr) {
    const device_buffer<T> mapped = std::move(buffer);
    return release(stream, mapped.clone(stream, where), where);
  }
  const device_buffer<T> spent = std::move(buffer);
  return pointer;
}

}  // namespace unsafe
}  // namespace cudasafe::inline CUDASAFE_ABI
