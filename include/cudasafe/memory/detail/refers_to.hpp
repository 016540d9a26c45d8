// Whether a value can point to host elements of a given type, so that with_host can refuse it.
#pragma once

#include <cstddef>
#include <cudasafe/detail/arguments/inspect.hpp>
#include <span>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class Target, class T>
concept may_alias = std::is_same_v<std::remove_cv_t<Target>, T> || std::is_void_v<Target> ||
                    std::is_same_v<std::remove_cv_t<Target>, std::byte>;

// cuda::std::span is a borrowed range only to its own library.
template <class Value>
concept span_like = std::is_trivially_copyable_v<Value> && requires {
  typename Value::value_type;
} && (std::ranges::enable_borrowed_range<Value> || requires(Value span) { span.subspan(0); });

template <class Value>
concept reference_wrapper_like = requires(Value wrapper) {
  typename Value::type;
  wrapper.get();
};

template <class Value, class T>
consteval bool refers_to();

// An iterator, range adaptor, optional or tuple has the pointer or span as a template argument.
template <class Value, class T>
inline constexpr bool wraps_reference_to = false;
template <template <class...> class Wrapper, class... Parts, class T>
inline constexpr bool wraps_reference_to<Wrapper<Parts...>, T> = (refers_to<Parts, T>() || ...);

template <class Value, class T>
consteval bool refers_to() {
  if constexpr (std::is_pointer_v<Value> || std::is_reference_v<Value>) {
    return may_alias<std::remove_reference_t<std::remove_pointer_t<Value>>, T>;
  } else if constexpr (span_like<Value>) {
    return !holds_views<Value> && may_alias<typename Value::value_type, T>;
  } else if constexpr (reference_wrapper_like<Value>) {
    return may_alias<typename Value::type, T>;
  } else {
    return wraps_reference_to<std::remove_cv_t<Value>, T>;
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
