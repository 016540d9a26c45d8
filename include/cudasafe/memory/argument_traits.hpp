// The one customisation point: how a type reaches the GPU, and what it keeps alive.
#pragma once

#include <cudasafe/detail/arguments/numbers.hpp>
#include <cudasafe/detail/arguments/traits.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Specialise this for a type that cudasafe cannot look into, to vouch that it holds no host
/// pointer. An empty specialisation is enough. Each of these static members is optional:
///
/// - `void views(const T& value, auto& visit)` calls `visit(member, ...)` with the members that
///   hold views, so that their owners are checked and kept alive.
/// - `auto view(T& owner)` makes `T` an owner, which a kernel receives as the result.
/// - `auto pointer(const T& value)` gives the device address that a raw-pointer parameter receives.
template <class T>
struct argument_traits : detail::not_opted_in {};

template <detail::plain_number T>
struct argument_traits<T> {};

}  // namespace cudasafe::inline CUDASAFE_ABI
