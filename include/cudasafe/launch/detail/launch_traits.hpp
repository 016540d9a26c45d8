// Kernel parameters that the launch makes, such as a block size or an array in shared memory.
#pragma once

#include <cudasafe/launch/detail/arguments.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A specialization has a type `takes`, to which the argument converts by the usual rules, and a
// function `make(taken, conversion_context&, launch_shape&)`, which may also check or set the
// shape. Its `strongest`, if it has one, limits the access that the argument's views count as.
template <class Parameter>
struct launch_traits {};

// As `takes`, this means that the caller passes nothing for the parameter.
struct no_argument {};

template <class Parameter>
concept made_by_launch = requires { typename launch_traits<Parameter>::takes; };

template <class Parameter>
concept takes_no_argument = std::same_as<typename launch_traits<Parameter>::takes, no_argument>;

// The launch traits of a class that wraps one view, which is its `inside_`.
template <class Wrapper, class View>
struct wraps_view {
  using takes = View;
  static constexpr bool is_view_wrapper = true;

  static Wrapper make(const View& view, conversion_context& /*context*/, launch_shape& /*shape*/) {
    return access::make_on_host<Wrapper>(view);
  }
};

template <class Parameter>
const auto& unwrapped(const Parameter& value) noexcept {
  if constexpr (requires { launch_traits<Parameter>::is_view_wrapper; }) {
    return unwrapped(access::inside(value));
  } else {
    return value;
  }
}

// The type that the argument for `Parameter` converts to.
template <class Parameter, class Argument>
struct taken {
  using type = Parameter;
};
template <made_by_launch Parameter, class Argument>
  requires(!std::is_same_v<Parameter, std::remove_cv_t<Argument>>)
struct taken<Parameter, Argument> : taken<typename launch_traits<Parameter>::takes, Argument> {};

template <class Parameter, bool Has32BitViews, class Argument>
Parameter make_parameter(Argument& argument, conversion_context& context, launch_shape& shape) {
  if constexpr (std::is_same_v<Parameter, typename taken<Parameter, Argument>::type>) {
    return convert<Parameter>(adapt<Parameter, Has32BitViews>(argument, context.where), context);
  } else {
    using traits = launch_traits<Parameter>;
    if constexpr (requires { traits::strongest; }) context.strongest = traits::strongest;
    const auto converted =
        make_parameter<typename traits::takes, Has32BitViews>(argument, context, shape);
    context.strongest = access_mode::write;
    return traits::make(converted, context, shape);
  }
}

template <std::size_t Position, class First, class... Others>
auto& nth(First& first, Others&... others) noexcept {
  if constexpr (Position == 0) {
    return first;
  } else {
    return nth<Position - 1>(others...);
  }
}

// The argument for the parameter at `Position`, when the caller has left out those that take none.
template <std::size_t Position, class... Parameters, class... Arguments>
auto& argument_for(type_list<Parameters...> /*kernel*/, Arguments&... arguments) noexcept {
  constexpr std::size_t given = [] {
    constexpr bool left_out[] = {takes_no_argument<Parameters>...};
    std::size_t count = 0;
    for (std::size_t i = 0; i != Position; ++i) count += left_out[i] ? 0 : 1;
    return left_out[Position] ? sizeof...(Arguments) : count;
  }();
  static constexpr no_argument nothing;
  return nth<given>(arguments..., nothing);
}

// A parameter that is usable only after the previous kernel has ended.
template <class Parameter>
concept waits_for_previous = requires { launch_traits<Parameter>::waits; };

template <class Parameter>
concept reaches_memory_at_once =
    !waits_for_previous<Parameter> &&
    (holds_views<Parameter> || inspect<Parameter>().problem == flaw::pointer ||
     foreign_view<Parameter>);

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
