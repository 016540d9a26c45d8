// What the library's own specializations of argument_traits are built from.
#pragma once

#include <cudasafe/core/detail/access.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

template <class T>
struct argument_traits;

namespace detail {

struct not_opted_in {};

// Traits of the library's views, which keep their token in `key`.
struct tracked_view {
  template <class View, class Visit>
  static void views(const View& value, Visit& visit) {
    visit(access::inside(value).key);
  }
};

// The same, for those that an address in `data` can stand for.
struct addressable_view : tracked_view {
  template <class View>
  static auto pointer(const View& value) noexcept {
    return access::inside(value).data;
  }
};

// Traits of the library's owners.
struct owner_of_view {
  template <class Owner>
  static auto view(Owner& source) {
    return source.view();
  }
};

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
