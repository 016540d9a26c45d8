// Converts all the arguments of a kernel, and builds the array of addresses that CUDA takes.
#pragma once

#include <cudasafe/launch/config.hpp>
#include <cudasafe/launch/detail/aliasing.hpp>
#include <cudasafe/launch/detail/launch_traits.hpp>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A kernel call with its types erased, so that the code that launches it need not be a template.
struct kernel_call {
  const void* kernel;
  launch_shape shape;
  void** arguments;
  resource_refs& used;
  source_line where;
};

template <std::size_t Position, class Parameter>
struct parameter_slot {
  Parameter value;
};

template <class Positions, class... Parameters>
class parameter_pack;

template <std::size_t... Position, class... Parameters>
class parameter_pack<std::index_sequence<Position...>, Parameters...>
    : parameter_slot<Position, Parameters>... {
  static constexpr bool has_span32 = (span32_type<typename taken<Parameters, void>::type> || ...);

  template <std::size_t Number, class Parameter, class Argument,
            class Taken = taken<Parameter, Argument>::type>
  static constexpr bool suits =
      require_argument<Number, Taken, adapted_type<Taken, Argument, has_span32>>();

 public:
  template <class... Arguments>
  static consteval bool accepts() {
    return (suits<Position + 1, Parameters, Arguments> && ...);
  }

  // Bases are initialized in order, so shared memory is laid out in the order of the parameters.
  template <class... Arguments>
  parameter_pack(conversion_context& context, [[maybe_unused]] launch_shape& shape,
                 Arguments&... arguments)
      : parameter_slot<Position, Parameters>{
            make_parameter<Parameters, has_span32>(arguments, context, shape)}...,
        addresses_{static_cast<void*>(&this->parameter_slot<Position, Parameters>::value)...} {
    refuse_aliasing(context.where, unwrapped(this->parameter_slot<Position, Parameters>::value)...);
  }

  [[nodiscard]] void** addresses() noexcept { return addresses_; }

 private:
  void* addresses_[sizeof...(Parameters) + 1];
};

// The default of a template parameter that the name of a template or an overload set cannot deduce.
struct unresolved {};

// A constraint that is never met. It gives our message while overloads are being considered,
// because the compiler would report such a name before any error in the chosen overload. With no
// arguments, the name may still resolve to a kernel with no parameters.
template <class Kernel, class... Arguments>
consteval bool refuse_unresolved() {
  static_assert(!std::is_same_v<Kernel, unresolved> || sizeof...(Arguments) == 0,
                "cudasafe: the kernel's name is a template or is overloaded; give the template's "
                "arguments, as in kernel<float>, or cast it to one overload's type");
  return false;
}

template <class... Parameters, class Use, class... Arguments>
void call_with_all_arguments(const config& shape, void (*kernel)(Parameters...), source_line where,
                             Use use, Arguments&... arguments) {
  using pack = parameter_pack<std::index_sequence_for<Parameters...>, Parameters...>;
  if constexpr (pack::template accepts<Arguments...>()) {
    resource_refs used;
    kernel_call call{reinterpret_cast<const void*>(kernel), access::inside(shape), nullptr, used,
                     where};
    conversion_context context{used, where, byte_count(call.shape.shared_bytes, 1, where)};
    pack parameters(context, call.shape, arguments...);
    call.shape.shared_bytes = context.shared_bytes;
    call.shape.longest_span32 = context.longest_span32;
    call.shape.shared_tail = context.shared_tail;
    call.shape.multicasts = context.multicasts;
    call.arguments = parameters.addresses();
    use(call);
  }
}

template <std::size_t... Position, class... Parameters, class Use, class... Arguments>
void call_with_gaps_filled(std::index_sequence<Position...> /*positions*/, const config& shape,
                           void (*kernel)(Parameters...), source_line where, Use use,
                           Arguments&... arguments) {
  call_with_all_arguments(shape, kernel, where, use,
                          argument_for<Position>(type_list<Parameters...>{}, arguments...)...);
}

// Converts the arguments, and calls `use(kernel_call&)`.
template <class... Parameters, class Use, class... Arguments>
void with_kernel_call(const config& shape, void (*kernel)(Parameters...), source_line where,
                      Use use, Arguments&... arguments) {
  constexpr std::size_t gaps = (std::size_t{takes_no_argument<Parameters>} + ... + 0);
  constexpr bool same_count = sizeof...(Arguments) + gaps == sizeof...(Parameters);
  static_assert(same_count,
                "cudasafe: the number of arguments is not the kernel's number of parameters, less "
                "any that the launch supplies");
  if constexpr ((waits_for_previous<Parameters> || ...)) {
    static_assert(!(reaches_memory_at_once<Parameters> || ...),
                  "cudasafe: a kernel with a pending parameter starts early, so all its views must "
                  "be pending");
  }
  if constexpr (same_count && gaps == 0) {
    call_with_all_arguments(shape, kernel, where, use, arguments...);
  } else if constexpr (same_count) {
    call_with_gaps_filled(std::index_sequence_for<Parameters...>{}, shape, kernel, where, use,
                          arguments...);
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
