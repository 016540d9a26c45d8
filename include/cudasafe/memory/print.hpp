// Prints buffers and views to an iostream.
#pragma once

#include <cudasafe/detail/arguments/inspect.hpp>
#include <cudasafe/memory/argument_traits.hpp>
#include <string>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class T>
concept sized_owner_or_view =
    opted_in<T> && (std::is_base_of_v<owner_of_view, traits_of<T>> || lists_views<T>) &&
    requires(const T& elements) { to_string(index64{elements.size()}); };

}  // namespace detail

/// Prints a buffer's or view's size or shape, as in `buffer(size 4)` or `view(shape (2, 3))`. It
/// does not print the elements, because reading them takes a stream: use `to_host`.
template <class Traits, detail::sized_owner_or_view Elements>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const Elements& elements) {
  const std::string kind = detail::owner_type<Elements> ? "buffer" : "view";
  if constexpr (requires { to_string(elements.shape()); }) {
    return out << kind + "(shape " + to_string(elements.shape()) + ")";
  } else {
    return out << kind + "(size " + to_string(index64{elements.size()}) + ")";
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI
