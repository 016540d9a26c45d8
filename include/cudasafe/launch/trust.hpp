// The escape hatch for passing an argument that cudasafe would refuse.
#pragma once

#include <cudasafe/detail/arguments/inspect.hpp>
#include <cudasafe/memory/argument_traits.hpp>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <std::copy_constructible T>
struct trusted {
  T value;
  list<token> owners;
};

template <class T>
concept trusted_value = std::same_as<T, trusted<decltype(T::value)>>;

template <class Function>
concept functor = std::copy_constructible<Function> || trusted_value<Function>;

}  // namespace detail

namespace unsafe {

/// Wraps `value` so that `launch` or `enqueue` passes it on without checking it, and keeps `owners`
/// (buffers, views or structs of views) alive until that work has finished.
///
/// @pre Every pointer in `value` is valid on the GPU while the work runs.
///
/// ```cpp
/// const auto trusted = cs::unsafe::trust(raw_holder{cs::unsafe::raw_pointer(value)}, value);
/// cs::launch(stream, one_thread, set_through, trusted);
/// ```
template <std::copy_constructible T, class... Owners>
[[nodiscard]] detail::trusted<T> trust(T value, const Owners&... owners) {
  static_assert(((detail::owner_type<const Owners> || detail::holds_views<Owners>) && ...),
                "cudasafe: the owners given to trust must be buffers, views or structs of views");
  detail::resource_refs refs;
  detail::view_collector{refs}(value, owners...);
  detail::trusted<T> result{std::move(value), {}};
  for (const detail::resource_refs::entry& entry : refs.entries())
    result.owners.push_back(entry.key);
  return result;
}

}  // namespace unsafe
}  // namespace cudasafe::inline CUDASAFE_ABI
