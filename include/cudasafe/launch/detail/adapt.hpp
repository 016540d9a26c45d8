// Adapts an argument to its parameter where that takes a check at run time, or a parameter's type.
#pragma once

#include <cudasafe/memory/detail/endpoint.hpp>
#include <cudasafe/memory/device_span32.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
concept number = std::is_arithmetic_v<T> || std::is_same_v<T, index64>;

template <class T>
concept counting_number = integer<T> && !std::is_same_v<T, bool>;

// Another library's view, such as cuda::std::span. Like a raw pointer, it can be a parameter but
// never an argument, so it must not have argument_traits. Its interop header overloads two
// functions, which argument-dependent lookup finds: the return type of `equivalent_view` is the
// cudasafe view that the argument converts to first, and `to_foreign_view` converts that view.
template <class Parameter>
concept foreign_view =
    std::is_class_v<Parameter> && requires { equivalent_view(type_list<Parameter>{}); };

template <foreign_view Parameter>
using equivalent_view_t = decltype(equivalent_view(type_list<Parameter>{}));

template <class Parameter>
concept can_be_empty =
    holds_views<Parameter> && opted_in<Parameter> && requires { Parameter{}.size(); };

// A number class such as __half, or another library's equivalent.
template <class T>
concept short_float =
    std::is_class_v<T> && !number<T> &&
    (plain_number<T> || (sizeof(T) <= 2 && std::numeric_limits<T>::has_quiet_NaN)) &&
    requires(float value) { static_cast<float>(T(value)); };

// A literal such as 0 or 255 has type int, so its parameter may be any type of number. A 64-bit
// value is usually a size, which would fit in every test and fail in production. So it passes to a
// shorter integer only in a kernel whose device_span32 already limits the sizes.
template <class From, class To, bool Has32BitViews>
concept checked_number =
    counting_number<From> && !std::is_same_v<From, To> &&
    (sizeof(From) <= 4
         ? number<To> || short_float<To>
         : (counting_number<To> && !std::is_enum_v<To> && (sizeof(To) == 8 || Has32BitViews)));

template <class To, counting_number From>
To exactly(From value, source_line where) {
  if constexpr (integer<To>) {
    return narrow<To>(value, where);
  } else {
    using real = std::conditional_t<std::is_floating_point_v<To>, To, float>;
    const To result(static_cast<real>(value));
    expect(static_cast<long double>(static_cast<real>(result)) == index64{value}.value(),
           "the integer would be rounded in its floating-point parameter; convert it yourself",
           {"value", value}, {"bits", 8 * sizeof(To)}, where);
    return result;
  }
}

// Returns the argument's view, or else the argument, in a form that converts to `Parameter` if the
// two suit each other.
template <class Parameter, bool Has32BitViews = false, class Argument>
decltype(auto) adapt(Argument& argument, source_line where) {
  using view = view_type<Argument>;
  if constexpr (checked_number<view, Parameter, Has32BitViews>) {
    return exactly<Parameter>(view_of(argument, where), where);
  } else if constexpr (std::is_null_pointer_v<view> && foreign_view<Parameter>) {
    return equivalent_view_t<Parameter>{};
  } else if constexpr (std::is_null_pointer_v<view> && can_be_empty<Parameter>) {
    return Parameter{};
  } else if constexpr (span32_type<view> && can_be_empty<Parameter> &&
                       !std::is_convertible_v<view, Parameter>) {
    return flat_span(argument, where);
  } else if constexpr ((span_type<Parameter> || span32_type<Parameter>) &&
                       single_object<std::remove_cv_t<Argument>>) {
    return flat_span(argument, where);
  } else if constexpr (span32_type<Parameter> &&
                       std::is_base_of_v<addressable_view, traits_of<view>> &&
                       requires(view array) { array.mapping().required_span_size(); }) {
    const view array = view_of(argument, where);
    return make_span(access::inside(array).data, array.mapping().required_span_size(),
                     access::inside(array).key);
  } else {
    return view_of(argument, where);
  }
}

template <class Parameter, class Argument, bool Has32BitViews = false>
using adapted_type = std::remove_cvref_t<decltype(adapt<Parameter, Has32BitViews>(
    std::declval<std::remove_reference_t<Argument>&>(), {}))>;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
