// The customization point that says how a type is passed to the GPU, and what it keeps alive.
#pragma once

#include <cudasafe/detail/arguments/numbers.hpp>
#include <cudasafe/detail/arguments/traits.hpp>
#include <cudasafe/detail/lifetime/token.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Specialize this for a type that cudasafe cannot inspect, to promise that it contains no host
/// pointer. An empty specialization is enough. Each of these static members is optional:
///
/// - `void views(const T& value, auto& visit)` calls `visit(member, ...)` with the members that
///   contain views, so that their owners are checked and kept alive.
/// - `auto view(T& owner)` makes `T` an owner, and returns the value that a kernel receives.
/// - `auto pointer(const T& value)` returns the device address for a raw-pointer parameter.
///
/// Unless `T` is an owner, this also promises that copying its bytes copies it, and that its
/// destructor need not run, as for a fixed-size Eigen matrix. `T` must not be polymorphic.
///
/// ```cpp
/// template <>
/// struct cs::argument_traits<image_view> {
///   static void views(const image_view& value, auto& visit) { visit(value.pixels_); }
/// };
/// ```
template <class T>
struct argument_traits : detail::not_opted_in {};

template <detail::plain_number T>
struct argument_traits<T> {};

namespace detail {

// The view of an owner that no kernel can take, so that a `replay_cache` can key on it. It holds no
// pointer, so that `enqueue` cannot change the owner's handle.
struct owner_identity {
  token key;
};

}  // namespace detail

template <>
struct argument_traits<detail::owner_identity> {
  template <class Visit>
  static void views(const detail::owner_identity& value, Visit& visit) {
    visit(value.key);
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI
