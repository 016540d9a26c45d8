// Buffers that both the host and kernels can reach.
#pragma once

#include <cudasafe/memory/detail/host_memory.hpp>
#include <cudasafe/memory/detail/storage.hpp>
#include <cudasafe/runtime/callback.hpp>
#include <span>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <element T>
std::span<T> host_span(device_span<T> elements) noexcept {
  return {access::inside(elements).data, static_cast<std::size_t>(elements.size())};
}

template <element T, host_kind Kind>
class host_buffer : public buffer_base<T> {
  static_assert(!holds_views<T>,
                "cudasafe: the host could change such elements unseen, so they cannot hold views; "
                "use to_device");

 public:
  /// An empty buffer.
  host_buffer() = default;

  /// `count` uninitialised elements.
  explicit host_buffer(index64 count, source_line where = {})
      : buffer_base<T>(storage(allocate_on_host(Kind, bytes_for<T>(count, where), where), count)) {}

  /// `count` copies of `value`.
  host_buffer(index64 count, const T& value, source_line where = {}) : host_buffer(count, where) {
    for (T& place : on_host(where)) place = value;
  }

  /// Waits for the queued work that uses the buffer, graph replays included, and returns its
  /// elements. They are the host's until the buffer is next handed to the GPU. Throws if that
  /// work faulted, and rethrows what a callback before it on the same stream threw.
  [[nodiscard]] std::span<T> on_host(source_line where = {}) & {
    return after_uses(this->view(where), where);
  }
  /// The same, read-only.
  [[nodiscard]] std::span<const T> on_host(source_line where = {}) const& {
    return after_uses(this->view(where), where);
  }
  CUDASAFE_TEMPORARY_VIEW std::span<T> on_host() const&&;

 private:
  template <element U>
  std::span<U> after_uses(device_span<U> elements, source_line where) const {
    if (const owner<memory_block>& block = this->inside_.block()) {
      wait_for_uses(*block, where);
      if constexpr (Kind == host_kind::managed) wait_for_managed_access(where);
    }
    return host_span(elements);
  }
};

struct host_buffer_argument {
  template <class Buffer>
  static auto span(Buffer& buffer, resource_refs& held, source_line where) {
    const auto elements = buffer.view(where);
    view_collector{held}(elements);
    return host_span(elements);
  }
};

}  // namespace detail

/// Owns page-locked host memory, which copies reach without making the host wait, and which kernels
/// of every device can read and write.
template <element T>
class pinned_buffer : public detail::host_buffer<T, detail::host_kind::pinned> {
 public:
  using detail::host_buffer<T, detail::host_kind::pinned>::host_buffer;
  pinned_buffer() = default;
  CUDASAFE_MOVE_ONLY(pinned_buffer);
};

/// Owns memory whose pages move to whichever processor touches them.
template <element T>
class managed_buffer : public detail::host_buffer<T, detail::host_kind::managed> {
 public:
  using detail::host_buffer<T, detail::host_kind::managed>::host_buffer;
  managed_buffer() = default;
  CUDASAFE_MOVE_ONLY(managed_buffer);
};

template <element T>
struct argument_traits<pinned_buffer<T>> : detail::owner_of_view {};
template <element T>
struct argument_traits<managed_buffer<T>> : detail::owner_of_view {};

template <element T>
struct detail::host_argument<pinned_buffer<T>> : detail::host_buffer_argument {};
template <element T>
struct detail::host_argument<managed_buffer<T>> : detail::host_buffer_argument {};

}  // namespace cudasafe::inline CUDASAFE_ABI
