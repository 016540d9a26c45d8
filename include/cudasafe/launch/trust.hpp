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

}  // namespace detail

namespace unsafe {

/// Passes `value` to a launch or `enqueue` with no look inside, and keeps `owners` (buffers, views
/// or structs of views) alive for the work.
template <std::copy_constructible T, class... Owners>
[[nodiscard]] detail::trusted<T> trust(T value, const Owners&... owners) {
  static_assert(((detail::owner_type<const Owners> || detail::holds_views<Owners>) && ...),
                "cudasafe: the owners given to trust must be buffers, views or structs of views");
  detail::resource_refs held;
  detail::view_collector{held}(value, owners...);
  detail::trusted<T> result{std::move(value), {}};
  for (const detail::resource_refs::entry& entry : held.entries())
    result.owners.push_back(entry.key);
  return result;
}

}  // namespace unsafe
}  // namespace cudasafe::inline CUDASAFE_ABI
