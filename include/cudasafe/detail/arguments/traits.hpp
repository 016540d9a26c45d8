// Base classes for the library's own specializations of argument_traits.
#pragma once

#include <cudasafe/core/detail/access.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

template <class T>
struct argument_traits;

namespace detail {

// The base of the primary template, which marks a type as having no specialization.
struct not_opted_in {};

// Traits for element types such as cuda::atomic, which are made for concurrent use.
struct synchronizing_element {};

// Traits for the library's views, which store their owner's token in `inside_.key`. One that knows
// which bytes it reaches has a `views` of its own.
struct tracked_view {
  template <class View, class Visit>
  static void views(const View& value, Visit& visit) {
    visit(access::inside(value).key);
  }
};

// Traits for views that also convert to a raw-pointer parameter, which receives `inside_.data`.
struct addressable_view : tracked_view {
  template <class View>
  static auto pointer(const View& value) noexcept {
    return access::inside(value).data;
  }
};

// Traits for the library's owners, which have a `view` member function.
struct owner_of_view {
  template <class Owner>
  static auto view(Owner& source) {
    return source.view();
  }
};

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
