// Views and buffers over host memory that the user has allocated.
#pragma once

#include <cudasafe/memory/borrow.hpp>
#include <cudasafe/memory/host_buffers.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// Throws unless the range starts and ends in pinned memory that kernels reach at the same address.
inline void require_pinned(const void* first, index64 bytes, source_line where) {
  const context_guard guard(any_context(where), where);
  for (const index64 offset : {index64{0}, bytes - 1}) {
    const void* const byte = static_cast<const char*>(first) + offset.value();
    cudaPointerAttributes found{};
    require(cudaPointerGetAttributes(&found, byte), "examining a pointer", where);
    if (found.type != cudaMemoryTypeHost) {
      fail(offset == 0 ? "the pointer is not pinned host memory; use register_host for ordinary "
                         "memory, and borrow for device or managed memory"
                       : "the range runs past the end of its pinned memory",
           {{"bytes", bytes}}, where);
    }
    if (found.devicePointer != byte)
      fail("this device maps the pinned memory at another address; use a pinned_buffer", {}, where);
  }
}

// Host memory of the user's, with the object that keeps it allocated.
template <std::move_constructible KeepAlive>
class users_host_memory final : public foreign_memory {
 public:
  explicit users_host_memory(KeepAlive given)
      : foreign_memory(disposal::after_uses, {}), keep_alive(std::move(given)) {
    host_visible = runs_user_code = true;
  }

  ~users_host_memory() override {
    if (context == nullptr) return;
    const context_scope scope(*context);
    const relaxed_capture_guard relaxed;
    if (scope.status() == cudaSuccess)
      report_if_failed(cudaHostUnregister(address), "unregistering host memory");
  }

  void pin(index64 size, source_line where) {
    context_record& home = any_context(where);
    const context_guard guard(home, where);
    const relaxed_capture_guard relaxed;
    const auto attempt = [&] {
      return clear_last_error(cudaHostRegister(address, static_cast<std::size_t>(size),
                                               cudaHostRegisterPortable | cudaHostRegisterMapped));
    };
    cudaError_t status = attempt();
    if (status == cudaErrorHostMemoryAlreadyRegistered) {
      finish_pending_releases(where);  // A buffer that was just destroyed may still have it.
      status = attempt();
    }
    if (status == cudaErrorHostMemoryAlreadyRegistered || status == cudaErrorInvalidValue ||
        status == cudaErrorOperatingSystem) {
      fail(
          "only writable host memory that is not pinned yet can be registered; for pinned memory, "
          "use borrow_pinned",
          {{"bytes", size}, {"status", cudaGetErrorName(status)}}, where);
    }
    require(status, "registering host memory", where, {{"bytes", size}});
    context = &home;
  }

  user_object<KeepAlive> keep_alive;
};

enum class host_memory_is : bool { pinned, ordinary };

template <element T, std::move_constructible KeepAlive>
pinned_buffer<T> pinned_over(owner<users_host_memory<KeepAlive>> block, T* first, index64 count,
                             host_memory_is kind, source_line where) {
  const index64 bytes = bytes_for<T>(count, where);
  block->address = first;
  block->made_at = where;
  if (count > 0) {
    require_aligned(first, alignof(T), where);
    if (kind == host_memory_is::ordinary) block->pin(bytes, where);
    require_pinned(first, bytes, where);
  }
  return access::make_on_host<pinned_buffer<T>>(storage(std::move(block), count));
}

template <element T, keep_alive KeepAlive>
auto pinned_over(T* first, index64 count, KeepAlive&& given, host_memory_is kind,
                 source_line where) {
  using kept = std::remove_cvref_t<KeepAlive>;
  static_assert(require_keep_alive<kept, T>());
  static_assert(std::is_same_v<KeepAlive, kept> || !host_range<kept>,
                "cudasafe: a copy of a container keeps other memory alive; move it in");
  return pinned_over(owner<users_host_memory<kept>>::make(std::forward<KeepAlive>(given)),
                     const_cast<std::remove_const_t<T>*>(first), count, kind, where);
}

}  // namespace detail

/// Returns a view of `count` elements of host memory that other code has pinned, as
/// `cudaMallocHost` does. Copies with it do not make the host wait, and kernels can use it in
/// place.
///
/// @pre The memory stays pinned, and the host leaves it alone, until all work that uses the view
///   has finished.
/// @throws usage_error if `count` is negative, `pointer` is misaligned, or the first or last byte
///   is not pinned.
template <element T>
[[nodiscard]] device_span<T> borrow_pinned(T* pointer, index64 count, source_line where = {}) {
  static_assert(detail::require_reinterpretable<std::byte, std::remove_const_t<T>>());
  const index64 bytes = detail::bytes_for<std::remove_const_t<T>>(count, where);
  if (count == 0) return {};
  detail::require_aligned(pointer, alignof(T), where);
  detail::require_pinned(pointer, bytes, where);
  return detail::make_span(pointer, count, detail::foreign_token({}));
}

/// Returns a `pinned_buffer` over such memory. It destroys `keep_alive` as `borrow` does.
///
/// @pre The memory stays pinned for as long as `keep_alive` exists.
template <element T, detail::keep_alive KeepAlive>
[[nodiscard]] auto borrow_pinned(T* pointer, index64 count, KeepAlive&& keep_alive,
                                 source_line where = {}) {
  return detail::pinned_over(pointer, count, std::forward<KeepAlive>(keep_alive),
                             detail::host_memory_is::pinned, where);
}

/// Pins ordinary host memory where it lies, and returns a `pinned_buffer` over it. Once that has
/// been released, the memory is unpinned, and then `keep_alive` is destroyed.
///
/// @pre The memory stays allocated for as long as `keep_alive` exists.
/// @throws usage_error if `count` is negative, or the memory is misaligned, read-only or pinned
///   already.
template <element T, detail::keep_alive KeepAlive>
[[nodiscard]] auto register_host(T* pointer, index64 count, KeepAlive&& keep_alive,
                                 source_line where = {}) {
  return detail::pinned_over(pointer, count, std::forward<KeepAlive>(keep_alive),
                             detail::host_memory_is::ordinary, where);
}

/// Takes over a contiguous container, such as a `std::vector`, and pins its elements.
///
/// ```cpp
/// cs::pinned_buffer<float> samples = cs::register_host(read_samples());
/// ```
template <detail::host_range Container>
[[nodiscard]] auto register_host(Container&& container, source_line where = {}) {
  using kept = std::remove_cvref_t<Container>;
  static_assert(std::is_same_v<Container, kept> && !std::is_trivially_destructible_v<kept>,
                "cudasafe: registered memory must outlive the GPU's work; move its container in, "
                "or pass a pointer, a count and a keep-alive");
  auto block =
      detail::owner<detail::users_host_memory<kept>>::make(std::forward<Container>(container));
  kept& elements = block->keep_alive.value;
  return detail::pinned_over(std::move(block), std::data(elements), std::size(elements),
                             detail::host_memory_is::ordinary, where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
