// Memory that other code allocated.
#pragma once

#include <concepts>
#include <cudasafe/memory/device_buffer.hpp>
#include <cudasafe/runtime/users_object.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// The device that holds the range, or -1 for managed memory, which all can reach.
inline int locate_foreign(const void* first, index64 bytes, index64 alignment, source_line where) {
  const auto address = reinterpret_cast<std::uintptr_t>(first);
  if (index64{address} % alignment != 0) {
    fail("the pointer is misaligned for its type",
         {{"bytes past alignment", index64{address} % alignment}, {"alignment", alignment}}, where);
  }
  cudaPointerAttributes start{};
  cudaPointerAttributes end{};
  require(cudaPointerGetAttributes(&start, first), "examining a pointer", where);
  if (start.type != cudaMemoryTypeDevice && start.type != cudaMemoryTypeManaged) {
    fail("the pointer is not device memory; upload host data with to_device",
         {{"memory", start.type == cudaMemoryTypeHost ? "pinned" : "unknown to CUDA"}}, where);
  }
  require(cudaPointerGetAttributes(&end, static_cast<const char*>(first) + (bytes - 1).value()),
          "examining a pointer", where);
  if (end.type != start.type || end.device != start.device) {
    fail("the range runs past the end of its device memory", {{"bytes", bytes}}, where);
  }
  return start.type == cudaMemoryTypeDevice ? start.device : -1;
}

// A token that never goes stale, and only says which device the memory is on.
inline token foreign_token(int device) {
  if (device < 0) return {};
  const ledger_lock books;
  token& shared = books->devices[device].borrowed;
  if (!shared) {
    resource* everything = new resource;
    everything->place_on(device);
    shared = books->admit(*everything);
  }
  return shared;
}

template <element T>
device_span<T> borrow_span(T* pointer, index64 count, source_line where) {
  const index64 bytes = bytes_for<std::remove_const_t<T>>(count, where);
  if (count == 0) return {};
  return make_span(pointer, count,
                   foreign_token(locate_foreign(pointer, bytes, alignof(T), where)));
}

template <std::move_constructible KeepAlive>
class borrowed_memory final : public memory_block {
 public:
  explicit borrowed_memory(KeepAlive keep_alive)
      : memory_block(disposal::after_uses), keep_alive_(std::move(keep_alive)) {}

 private:
  users_object<KeepAlive> keep_alive_;
};

}  // namespace detail

/// A view of `count` elements of foreign device or managed memory. Keeping it alive is the caller's
/// job.
template <element T>
[[nodiscard]] device_span<detail::viewed_element<T>> borrow(T* pointer, index64 count,
                                                            source_line where = {}) {
  return detail::borrow_span(pointer, count, where);
}

/// A buffer over foreign device or managed memory. It destroys `keep_alive`, such as a smart
/// pointer or a tensor, once the buffer, and all work and graphs that were given it, are over.
template <element T, class KeepAlive>
  requires(std::constructible_from<std::remove_cvref_t<KeepAlive>, KeepAlive> &&
           !std::same_as<std::remove_cvref_t<KeepAlive>, source_line>)
[[nodiscard]] auto borrow(T* pointer, index64 count, KeepAlive&& keep_alive,
                          source_line where = {}) {
  // A reference, so that `borrow(owner.get(), n, std::move(owner))` reads before it moves.
  using kept = std::remove_cvref_t<KeepAlive>;
  static_assert(!std::is_trivially_destructible_v<kept>,
                "cudasafe: a keep-alive must own the memory, as a smart pointer does; its "
                "destructor is all that runs");
  using value = std::remove_const_t<T>;
  static_assert(
      !std::is_const_v<T>,
      "cudasafe: a buffer is writable; borrow a pointer to non-const, and make the buffer const");
  const index64 bytes = detail::bytes_for<value>(count, where);
  const int device = count == 0 ? -1 : detail::locate_foreign(pointer, bytes, alignof(T), where);
  // A program that only borrows and launches would otherwise keep every keep-alive.
  detail::collect_some();
  auto block =
      detail::owner<detail::borrowed_memory<kept>>::make(std::forward<KeepAlive>(keep_alive));
  block->address = const_cast<value*>(pointer);
  if (device >= 0) block->place_on(device);
  return detail::access::make_on_host<device_buffer<value>>(
      detail::storage(std::move(block), count));
}

}  // namespace cudasafe::inline CUDASAFE_ABI
