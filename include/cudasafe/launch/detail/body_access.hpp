// Finds how a for_each body can use each argument, for the sanitizer.
//
// The kernel takes a writable view of a writable buffer even if the body takes a const one, and the
// host cannot see a device lambda's parameters. So an empty kernel carries the device compiler's
// answer to the host, as its launch bound.
#pragma once

#include <cudasafe/detail/hazards/overlap.hpp>
#include <cudasafe/launch/detail/parameters.hpp>
#include <cudasafe/launch/enqueue.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class Parameter, class View>
consteval access_mode mode_as_parameter() {
  if constexpr (requires { launch_traits<Parameter>::strongest; }) {
    return launch_traits<Parameter>::strongest;
  } else if constexpr (requires { typename Parameter::element_type; }) {
    return mode_of<typename Parameter::element_type>;
  } else if constexpr (span_type<View>) {
    using read_only = device_span<const typename View::element_type>;
    return std::is_convertible_v<read_only, Parameter> ? access_mode::read : access_mode::write;
  } else {
    return access_mode::write;
  }
}

template <std::size_t Position, class View, class... Parameters>
consteval access_mode mode_at(type_list<Parameters...> /*parameters*/) {
  constexpr access_mode modes[] = {mode_as_parameter<Parameters, View>()..., access_mode::write};
  return modes[Position < sizeof...(Parameters) ? Position : sizeof...(Parameters)];
}

// A generic body's parameters cannot be seen, and count as written.
template <class Body, std::size_t Position, class View>
inline constexpr int body_access = static_cast<int>(access_mode::write);

template <class Body, std::size_t Position, class View>
  requires requires { typename parameters_after_stream<Body>::type; }
inline constexpr int body_access<Body, Position, View> =
    static_cast<int>(mode_at<Position, View>(typename parameters_after_stream<Body>::type{}));

template <class Body, std::size_t Position, class View>
static __global__ void __launch_bounds__(body_access<Body, Position, View>) body_access_kernel() {}

// Weakens the accesses that `argument` added to `used`. The stream's context must be current.
template <class Body, std::size_t Position, class Argument>
static void limit_to_body_access(resource_refs& used, Argument& argument, source_line where) {
  using view = view_type<Argument>;
  if constexpr (opted_in<view> && holds_views<view>) {
    cudaFuncAttributes attributes{};
    const relaxed_capture_guard relaxed;
    require(cudaFuncGetAttributes(&attributes, body_access_kernel<Body, Position, view>),
            "loading a kernel", where);
    const auto strongest = static_cast<access_mode>(attributes.maxThreadsPerBlock);
    resource_refs given;
    resource_refs limited;
    view_collector{given}(view_of(argument, where));
    view_collector{limited, nullptr, strongest}(view_of(argument, where));
    for (std::size_t i = 0; i < given.entries().size(); ++i) {
      for (resource_refs::entry& added : used.entries()) {
        const resource_refs::entry& own = given.entries()[i];
        if (added.key != own.key || added.touched.mode != own.touched.mode ||
            !contains(added.touched, own.touched) || !contains(own.touched, added.touched) ||
            added.touched.stored_views != own.touched.stored_views)
          continue;
        added.touched = limited.entries()[i].touched;
        break;
      }
    }
  }
}

template <class Body, std::size_t... Position, class... Arguments>
static void limit_to_body_accesses(std::index_sequence<Position...> /*positions*/,
                                   [[maybe_unused]] const kernel_call& call,
                                   Arguments&... arguments) {
  (limit_to_body_access<Body, Position>(call.used, arguments, call.where), ...);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
