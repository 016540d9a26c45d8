// Memory that other code allocated.
#pragma once

#include <concepts>
#include <cudasafe/memory/detail/foreign_memory.hpp>
#include <cudasafe/memory/device_buffer.hpp>
#include <cudasafe/runtime/detail/users_object.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <element T>
device_span<T> borrow_span(T* pointer, index64 count, source_line where) {
  const index64 bytes = bytes_for<std::remove_const_t<T>>(count, where);
  if (count == 0) return {};
  return make_span(pointer, count,
                   foreign_token(locate_foreign(pointer, bytes, alignof(T), where)));
}

template <std::move_constructible KeepAlive>
class borrowed_memory final : public foreign_memory {
 public:
  borrowed_memory(foreign_location at, KeepAlive keep_alive)
      : foreign_memory(disposal::after_uses, at), keep_alive_(std::move(keep_alive)) {
    runs_user_code = true;
  }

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
/// That may happen on any thread, but never inside a launch or another `borrow`.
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
  detail::foreign_location at;
  if (count > 0) at = detail::locate_foreign(pointer, bytes, alignof(T), where);
  auto block =
      detail::owner<detail::borrowed_memory<kept>>::make(at, std::forward<KeepAlive>(keep_alive));
  block->address = const_cast<value*>(pointer);
  return detail::access::make_on_host<device_buffer<value>>(
      detail::storage(std::move(block), count));
}

}  // namespace cudasafe::inline CUDASAFE_ABI
