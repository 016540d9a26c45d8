// Escape hatches that convert between tracked memory and raw pointers.
#pragma once

#include <cudasafe/memory/device_buffer.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Escape hatches from cudasafe's checks, in one namespace so that one search finds their uses.
namespace unsafe {

/// Returns the device address of an owner or view. Work that uses the address does not keep the
/// memory alive, so prefer `enqueue`.
template <class Source>
  requires requires(detail::view_type<Source> view) {
    detail::traits_of<decltype(view)>::pointer(view);
  }
[[nodiscard]] auto raw_pointer(Source&& source) {
  return detail::traits_of<detail::view_type<Source>>::pointer(detail::view_of(source));
}

/// Returns a view of any address, with no check and no owner. It also works in kernels.
template <element T>
[[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span<T> span_at(T* pointer,
                                                                    index64 count) noexcept {
  return detail::make_span(pointer, count);
}

/// Transfers a buffer's memory to the caller, who must free it with `cudaFreeAsync`. Work that is
/// enqueued on `stream` from now on is ordered after all earlier uses of the buffer.
///
/// @throws usage_error if the stream is being captured, a graph or another buffer still refers to
///   the buffer, or the buffer is borrowed or keeps other buffers alive.
template <element T>
[[nodiscard]] T* release(stream_ref stream, device_buffer<T>&& buffer, source_line where = {}) {
  const detail::storage& elements = detail::access::inside(buffer);
  T* const pointer = raw_pointer(elements.span<T>(where));
  if (elements.block()) detail::disown(detail::handle_of(stream), *elements.block(), where);
  // A buffer that was created under capture may not be pool memory, which cudaFreeAsync needs. Then
  // the caller gets a copy in the pool.
  if (elements.block() && elements.block()->history != nullptr) {
    const device_buffer<T> mapped = std::move(buffer);
    return release(stream, mapped.clone(stream, where), where);
  }
  const device_buffer<T> spent = std::move(buffer);
  return pointer;
}

}  // namespace unsafe
}  // namespace cudasafe::inline CUDASAFE_ABI
