// Views and buffers over memory that other code allocated.
#pragma once

#include <concepts>
#include <cudasafe/memory/detail/foreign_memory.hpp>
#include <cudasafe/memory/device_buffer.hpp>
#include <cudasafe/runtime/detail/user_object.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <element T>
device_span<T> borrow_span(T* pointer, index64 count, source_line where) {
  const index64 bytes = bytes_for<std::remove_const_t<T>>(count, where);
  if (count == 0) return {};
  return make_span(pointer, count,
                   foreign_token(locate_foreign(pointer, bytes, alignof(T), where)));
}

template <class KeepAlive, class T>
consteval bool require_keep_alive() {
  static_assert(!std::is_trivially_destructible_v<KeepAlive>,
                "cudasafe: a keep-alive must own the memory, as a smart pointer does; its "
                "destructor is all that runs");
  static_assert(
      !std::is_const_v<T>,
      "cudasafe: a buffer is writable; borrow a pointer to non-const, and make the buffer const");
  return true;
}

template <class T>
concept keep_alive = std::constructible_from<std::remove_cvref_t<T>, T> &&
                     !std::same_as<std::remove_cvref_t<T>, source_line>;

// Foreign memory, with the user's object that keeps it allocated.
template <std::move_constructible KeepAlive>
class borrowed_memory final : public foreign_memory {
 public:
  borrowed_memory(foreign_location at, KeepAlive keep_alive)
      : foreign_memory(disposal::after_uses, at), keep_alive_(std::move(keep_alive)) {
    runs_user_code = true;
  }

 private:
  user_object<KeepAlive> keep_alive_;
};

}  // namespace detail

/// Returns a view of `count` elements of device or managed memory that other code allocated.
///
/// @pre The memory stays allocated until all work that uses the view has finished.
/// @throws usage_error if `count` is negative, `pointer` is misaligned, or the first or last byte
///   is not in device or managed memory. The pointer is not checked if `count` is 0.
///
/// ```cpp
/// cs::launch(stream, cs::cover(count), scale, cs::borrow(values, count), count, 2.0f);
/// ```
template <element T>
[[nodiscard]] device_span<detail::viewed_element<T>> borrow(T* pointer, index64 count,
                                                            source_line where = {}) {
  return detail::borrow_span(pointer, count, where);
}

/// Returns a `device_buffer` over device or managed memory that other code allocated. It destroys
/// `keep_alive`, such as a smart pointer or a tensor, once the buffer is destroyed, all work that
/// uses it has finished, and no graph refers to it. That may happen on any thread, but never inside
/// a launch or another `borrow`.
///
/// @pre The memory stays allocated for as long as `keep_alive` exists.
/// @throws usage_error in the same cases as the overload without `keep_alive`.
template <element T, detail::keep_alive KeepAlive>
[[nodiscard]] auto borrow(T* pointer, index64 count, KeepAlive&& keep_alive,
                          source_line where = {}) {
  // `keep_alive` is a reference, so `borrow(owner.get(), n, std::move(owner))` reads the pointer
  // before it moves the owner.
  using kept = std::remove_cvref_t<KeepAlive>;
  static_assert(detail::require_keep_alive<kept, T>());
  using value = std::remove_const_t<T>;
  const index64 bytes = detail::bytes_for<value>(count, where);
  detail::foreign_location at;
  if (count > 0) at = detail::locate_foreign(pointer, bytes, alignof(T), where);
  auto block =
      detail::owner<detail::borrowed_memory<kept>>::make(at, std::forward<KeepAlive>(keep_alive));
  block->address = const_cast<value*>(pointer);
  block->made_at = where;
  return detail::access::make_on_host<device_buffer<value>>(
      detail::storage(std::move(block), count));
}

}  // namespace cudasafe::inline CUDASAFE_ABI
