// Converts one argument to one kernel parameter, or gives a compile error that says why it cannot.
#pragma once

#include <cudasafe/detail/arguments/lambdas.hpp>
#include <cudasafe/launch/config.hpp>
#include <cudasafe/launch/detail/adapt.hpp>
#include <cudasafe/launch/shared_span.hpp>
#include <cudasafe/launch/trust.hpp>
#include <cudasafe/memory/detail/storage.hpp>
#include <cudasafe/memory/device_rows.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Why an argument cannot be passed to a parameter.
enum class mismatch : std::uint8_t {
  none,
  raw_pointer,
  unsafe_type,
  captures,
  narrowing,
  constness,
  shared,
  jagged,
  type
};

template <class T>
using builtin_number = std::conditional_t<std::is_same_v<T, index64>, std::int64_t, T>;

template <class From, class To>
concept lossless = requires(builtin_number<From> value) { builtin_number<To>{value}; } ||
                   (integer<From> && std::is_floating_point_v<To> &&
                    std::numeric_limits<From>::digits <= std::numeric_limits<To>::digits);

template <class View>
concept has_pointer = requires(const View& view) { traits_of<View>::pointer(view); };

template <has_pointer View>
using pointer_of = decltype(traits_of<View>::pointer(std::declval<const View&>()));

// Existing kernels often declare an array of pointers as `T**` although they only read it, so
// `T* const*` is accepted for such a parameter too.
template <class From, class Parameter>
concept pointer_fits = std::is_convertible_v<From, Parameter> ||
                       (std::is_pointer_v<std::remove_pointer_t<Parameter>> &&
                        std::is_convertible_v<From, const std::remove_pointer_t<Parameter>*>);

template <class View, class Parameter>
concept drops_const =
    std::is_const_v<typename View::element_type> &&
    (std::is_same_v<const typename Parameter::element_type, typename View::element_type> &&
     !std::is_const_v<typename Parameter::element_type>);

template <class T>
concept rows_type = std::same_as<T, device_rows<typename T::element_type>>;

template <class T>
concept shared_span_type = std::same_as<T, shared_span<typename T::element_type>>;

// A parameter that the launch places in dynamic shared memory.
template <class T>
concept shared_parameter =
    shared_span_type<T> || std::same_as<T, shared_ref<typename T::element_type>>;

// The argument type that a shared memory parameter takes.
template <shared_parameter Parameter, class T = typename Parameter::element_type>
using shared_request =
    shared<std::conditional_t<shared_span_type<Parameter>, std::remove_const_t<T>, T>>;

template <class Parameter, class View>
consteval mismatch find_pointer_mismatch() {
  if constexpr (std::is_null_pointer_v<View>) {
    return mismatch::none;
  } else if constexpr (has_pointer<View>) {
    using target = std::remove_pointer_t<Parameter>;
    if (pointer_fits<pointer_of<View>, Parameter>) return mismatch::none;
    return std::is_convertible_v<pointer_of<View>, const target*> ? mismatch::constness
                                                                  : mismatch::type;
  } else {
    return inspect<View>().problem != flaw::none ? mismatch::unsafe_type : mismatch::type;
  }
}

// `View` is the type that `adapt` returns for the argument.
template <class Parameter, class View>
consteval mismatch find_mismatch() {
  if constexpr (trusted_value<View>) {
    return std::is_convertible_v<decltype(View::value), Parameter> ? mismatch::none
                                                                   : mismatch::type;
  } else if constexpr (host_device_lambda<View> && std::is_same_v<View, Parameter>) {
    return has_small_captures<View> ? mismatch::none : mismatch::captures;
  } else if constexpr (std::is_pointer_v<std::decay_t<View>>) {
    return mismatch::raw_pointer;
  } else if constexpr (shared_parameter<Parameter>) {
    return std::is_same_v<View, shared_request<Parameter>> ? mismatch::none : mismatch::shared;
  } else if constexpr (foreign_view<Parameter>) {
    return find_mismatch<equivalent_view_t<Parameter>, View>();
  } else if constexpr (std::is_pointer_v<Parameter>) {
    return find_pointer_mismatch<Parameter, View>();
  } else if constexpr (number<Parameter> && number<View>) {
    return lossless<View, Parameter> ? mismatch::none : mismatch::narrowing;
  } else if constexpr (inspect<View>().problem != flaw::none) {
    return mismatch::unsafe_type;
  } else if constexpr (!std::is_convertible_v<const View&, Parameter>) {
    if (rows_type<View> && (span_type<Parameter> || span32_type<Parameter>))
      return mismatch::jagged;
    return drops_const<View, Parameter> ? mismatch::constness : mismatch::type;
  } else if constexpr (!std::is_same_v<View, Parameter> && (number<Parameter> || number<View>) &&
                       // A conversion to a type such as __half rounds, although C++ does not count
                       // it as narrowing.
                       (!requires(builtin_number<View> value) { Parameter{value}; } ||
                        (plain_number<Parameter> && number<View>))) {
    return mismatch::narrowing;
  } else {
    return inspect<Parameter>().problem != flaw::none ? mismatch::unsafe_type : mismatch::none;
  }
}

// `Position` is unused, but the compiler prints it in the error to identify the argument.
template <std::size_t Position, class Parameter, class View>
consteval bool require_argument() {
  constexpr mismatch found = find_mismatch<Parameter, View>();
  static_assert(found != mismatch::raw_pointer,
                "cudasafe: a raw pointer argument could point to host memory; pass a buffer or a "
                "view, or borrow(pointer, count)");
  static_assert(found != mismatch::narrowing,
                "cudasafe: the argument would narrow; pass the parameter's type (2.0f, not 2.0), "
                "widen the parameter, or use narrow<int>(n)");
  static_assert(found != mismatch::constness,
                "cudasafe: a const buffer or view was given to a parameter that writes; pass a "
                "writable one, or make the parameter's elements const");
  static_assert(found != mismatch::shared,
                "cudasafe: a shared memory parameter takes shared<T>(count), with the same T");
  static_assert(
      found != mismatch::jagged,
      "cudasafe: rows were given to a flat span; to_device makes rows of any elements that have "
      "begin(), such as Eigen vectors, unless argument_traits is specialised for them");
  static_assert(found != mismatch::type,
                "cudasafe: the argument's type does not convert to the parameter's; check the "
                "order and the element types, and write nullptr for no elements");
  if constexpr (found == mismatch::captures)
    static_assert(require_gpu_safe<View, flaw::captures>());
  if constexpr (found == mismatch::unsafe_type) {
    static_assert(require_gpu_safe<
                  std::conditional_t<inspect<View>().problem != flaw::none, View, Parameter>>());
  }
  return found == mismatch::none;
}

// The state that the argument conversions of one call share.
struct conversion_context {
  resource_refs& used;
  source_line where;
  index64 shared_bytes = 0;
  index64 longest_span32 = no_span32;
  access_mode strongest = access_mode::write;  // the limit for the argument being converted
  aligned_tail shared_tail = {};
  std::uint64_t multicasts = 0;

  [[nodiscard]] view_collector collector() noexcept {
    return {used, &longest_span32, strongest, &multicasts};
  }
};

// How a kernel can use what a `float*` or a `const float* const*` finally points to.
template <class Pointer, class Target = std::remove_pointer_t<Pointer>>
consteval access_mode mode_through() {
  if constexpr (std::is_pointer_v<Target>) {
    return mode_through<Target>();
  } else {
    return mode_of<Target>;
  }
}

template <shared_parameter Parameter, element T>
Parameter place_shared(shared<T> request, conversion_context& context) {
  constexpr std::int64_t above_any_gpu_limit = 1 << 30;
  constexpr std::int64_t guaranteed_alignment =
      alignof(T) < shared_base_alignment ? alignof(T) : shared_base_alignment;
  constexpr std::int64_t padding = alignof(T) - guaranteed_alignment;
  const index64 bytes = byte_count(request.count, sizeof(T), context.where);
  if (bytes > above_any_gpu_limit)
    fail("too much shared memory for a block", {{"bytes", bytes}}, context.where);
  // Neighbours of one alignment round up by the same amount, so they share their padding.
  aligned_tail& tail = context.shared_tail;
  const bool extends_tail = tail.alignment == alignof(T);
  const index64 offset = extends_tail ? tail.offset + tail.bytes
                                      : round_up(context.shared_bytes, guaranteed_alignment);
  context.shared_bytes = offset + bytes + padding;
  if (!extends_tail)
    tail = {static_cast<std::int32_t>(offset.value()), padding > 0 ? int{alignof(T)} : 0};
  tail.bytes += bytes;
  const auto start = static_cast<std::uint32_t>(offset.value());
  if constexpr (shared_span_type<Parameter>) {
    return access::make<Parameter>(start, request.count);
  } else {
    if (request.count != 1) {
      fail("a shared_ref is one object; use a shared_span", {{"count", request.count}},
           context.where);
    }
    return access::make<Parameter>(start);
  }
}

template <class Parameter, class View>
Parameter convert(const View& value, conversion_context& context) {
  if constexpr (trusted_value<View>) {
    for (const token key : value.owners) context.used.add(key, memory_access::unknown());
    return value.value;
  } else if constexpr (shared_parameter<Parameter>) {
    return place_shared<Parameter>(value, context);
  } else if constexpr (foreign_view<Parameter>) {
    return to_foreign_view(type_list<Parameter>{},
                           convert<equivalent_view_t<Parameter>>(value, context), context.where);
  } else if constexpr (std::is_pointer_v<Parameter> && has_pointer<View>) {
    view_collector{context.used, nullptr, mode_through<Parameter>()}(value);
    if constexpr (std::is_convertible_v<pointer_of<View>, Parameter>) {
      return traits_of<View>::pointer(value);
    } else {
      return const_cast<Parameter>(traits_of<View>::pointer(value));
    }
  } else if constexpr (span32_type<Parameter> && span_type<View>) {
    return convert<Parameter>(Parameter(value, context.where), context);
  } else {
    const Parameter converted = value;
    // A library's handle may be an integer, which no longer shows its owner.
    if constexpr (std::is_scalar_v<Parameter>) context.collector()(value);
    context.collector()(converted);
    return converted;
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
