// Pinned and managed buffers, which both the host and kernels can access.
#pragma once

#include <cudasafe/memory/detail/host_memory.hpp>
#include <cudasafe/memory/detail/refers_to.hpp>
#include <cudasafe/memory/detail/storage.hpp>
#include <cudasafe/runtime/callback.hpp>
#include <span>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <element T>
std::span<T> host_span(device_span<T> elements) noexcept {
  return {access::inside(elements).data, static_cast<std::size_t>(elements.size())};
}

// The members that pinned_buffer and managed_buffer share.
template <element T, host_kind Kind>
class host_buffer : public buffer_base<T> {
  static_assert(!holds_views<T>,
                "cudasafe: the host could change such elements unseen, so they cannot hold views; "
                "use to_device");

 public:
  /// An empty buffer.
  host_buffer() = default;

  /// Allocates `count` uninitialized elements.
  ///
  /// @throws usage_error if `count` is negative, or the size in bytes overflows.
  /// @throws out_of_memory if the allocation fails, even after cached blocks have been freed.
  explicit host_buffer(index64 count, source_line where = {})
      : buffer_base<T>(storage(
            allocate_on_host(Kind, bytes_for<T>(count, where), int32_element<T>, where), count)) {}

  /// Allocates `count` copies of `value`, which the host writes.
  host_buffer(index64 count, const T& value, source_line where = {}) : host_buffer(count, where) {
    for (T& place : after_uses(this->view(where), where)) place = value;
  }

  /// Waits for the enqueued work that uses the buffer, including graph launches, and returns its
  /// elements. The host may use them until the buffer is next passed to the GPU; `with_host`
  /// is safer. It rethrows the exception of an earlier callback on a stream that it waits for.
  ///
  /// @throws cuda_error if that work faulted.
  /// @throws usage_error if an open capture, a graph that other code captured, or a call that
  ///   returned `ncclInProgress` still refers to the buffer.
  [[nodiscard]] std::span<T> on_host(source_line where = {}) & {
    const std::span<T> elements = after_uses(this->view(where), where);
    if (!elements.empty() && open_to_sanitizer(Kind, this->size_bytes(), where))
      sanitizer()->lent_to_host(*this->inside_.block());
    return elements;
  }
  /// Waits in the same way, and returns the elements read-only.
  [[nodiscard]] std::span<const T> on_host(source_line where = {}) const& {
    return after_uses(this->view(where), where);
  }
  CUDASAFE_TEMPORARY_VIEW std::span<T> on_host() const&&;

  /// Waits as `on_host` does, calls `function` with a `std::span` of the elements, and returns its
  /// result. Until then the buffer stays alive, and passing it to the GPU throws `usage_error`, on
  /// any thread. Returning a span, pointer or iterator to the elements does not compile.
  ///
  /// ```cpp
  /// staging.with_host([&](std::span<unsigned> values) {
  /// ```
  template <std::invocable<std::span<T>> Function>
  auto with_host(Function&& function, source_line where = {}) {
    return call_with(function, this->view(where), where);
  }
  /// The same, with the elements read-only.
  template <std::invocable<std::span<const T>> Function>
  auto with_host(Function&& function, source_line where = {}) const {
    return call_with(function, this->view(where), where);
  }

 protected:
  explicit host_buffer(storage elements) noexcept : buffer_base<T>(std::move(elements)) {}

 private:
  template <element U, std::invocable<std::span<U>> Function>
  auto call_with(Function& function, device_span<U> elements, source_line where) const {
    using result = std::remove_cvref_t<std::invoke_result_t<Function&, std::span<U>>>;
    static_assert(!refers_to<result, std::remove_cv_t<T>>(),
                  "cudasafe: the span is good only inside with_host; return a copy of the values");
    if (elements.empty()) return function(std::span<U>());
    resource_refs kept;
    view_collector{kept}(elements);
    kept.acquire(where);
    const host_scope scope(*this->inside_.block());
    return function(after_uses(elements, where));
  }

  template <element U>
  std::span<U> after_uses(device_span<U> elements, source_line where) const {
    if (const owner<memory_block>& block = this->inside_.block()) {
      wait_for_uses(*block, where);
      if constexpr (Kind == host_kind::managed) wait_for_managed_access(where);
    }
    return host_span(elements);
  }
};

// Converts a buffer to the std::span that a host callback receives.
template <element T, host_kind Kind>
std::span<const T> callback_span(const host_buffer<T, Kind>& buffer, resource_refs& refs,
                                 source_line where) {
  const device_span<const T> elements = buffer.view(where);
  view_collector{refs}(elements);
  return host_span(elements);
}

template <element T, host_kind Kind>
std::span<T> callback_span(host_buffer<T, Kind>& buffer, resource_refs& refs, source_line where) {
  const device_span<T> elements = buffer.view(where);
  view_collector{refs}(elements);
  return host_span(elements);
}

}  // namespace detail

/// Owns pinned (page-locked) host memory. Copies to and from it do not make the host wait, and
/// kernels on every device can read and write it.
///
/// ```cpp
/// cs::pinned_buffer<int> pinned(values.size(), -1);
/// // ...
/// cs::copy(stream, pinned, first);
/// ```
template <element T>
class pinned_buffer : public detail::host_buffer<T, detail::host_kind::pinned> {
 public:
  using detail::host_buffer<T, detail::host_kind::pinned>::host_buffer;
  /// An empty buffer.
  pinned_buffer() = default;
  CUDASAFE_MOVE_ONLY(pinned_buffer);

 private:
  friend struct detail::access;
  explicit pinned_buffer(detail::storage elements) noexcept
      : detail::host_buffer<T, detail::host_kind::pinned>(std::move(elements)) {}
};

/// Owns managed (unified) memory, whose pages migrate to the processor that accesses them.
template <element T>
class managed_buffer : public detail::host_buffer<T, detail::host_kind::managed> {
 public:
  using detail::host_buffer<T, detail::host_kind::managed>::host_buffer;
  /// An empty buffer.
  managed_buffer() = default;
  CUDASAFE_MOVE_ONLY(managed_buffer);
};

template <element T>
struct argument_traits<pinned_buffer<T>> : detail::owner_of_view {};
template <element T>
struct argument_traits<managed_buffer<T>> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
