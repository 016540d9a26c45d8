// The parameter type of flat subscripts and offsets into global memory.
#pragma once

#include <cudasafe/core/detail/expect.hpp>
#include <cudasafe/core/detail/watched.hpp>
#include <cudasafe/core/narrow.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A 32-bit value that was computed at run time may already have overflowed, so of 32-bit values
// this accepts only constants. Compilers print no custom text for a failed consteval call, so the
// class's name serves as the error message.
class offset_is_32_bit_and_may_have_wrapped_use_index64_or_device_span32 {
 public:
  template <integer T>
    requires(sizeof(T) != 4)
  CUDASAFE_HOST_DEVICE constexpr offset_is_32_bit_and_may_have_wrapped_use_index64_or_device_span32(
      T number, check_site at = {}) noexcept
      : value(number), site(at) {}

  // This is not marked `__device__`, because nvcc then crashes on a run-time argument instead of
  // refusing it. The parameter is a reference because g++ would not print the class's name
  // otherwise.
  template <integer T>
    requires(sizeof(T) == 4)
  consteval offset_is_32_bit_and_may_have_wrapped_use_index64_or_device_span32(
      const T& constant, check_site at = {}) noexcept
      : value(constant), site(at) {}

#ifndef __clang__
  // A variable that is not const is never a constant, so it can get a plain message. clang would
  // give it even in a requires-expression.
  template <integer T>
    requires(sizeof(T) == 4 && !std::is_const_v<T>)
  CUDASAFE_REFUSE(
      "a 32-bit offset may already have wrapped; compute it as an index64, or take a "
      "device_span32, whose launch checks that 32 bits are enough")
  CUDASAFE_HOST_DEVICE offset_is_32_bit_and_may_have_wrapped_use_index64_or_device_span32(
      T& variable);
#endif

  index64 value;
  check_site site;
};

using flat_offset = offset_is_32_bit_and_may_have_wrapped_use_index64_or_device_span32;

// A subscript of any integer type, with its place in the source. An operator cannot take that as a
// default argument, but its parameter's constructor can.
struct any_index {
  template <integer T>
  CUDASAFE_HOST_DEVICE constexpr any_index(T number, check_site at = {}) noexcept
      : value(unhoisted(number)), site(at) {}

  // A class such as std::integral_constant.
  template <class T>
    requires(std::is_class_v<T> && !integer<T> &&
             (std::is_convertible_v<T, std::int64_t> || std::is_convertible_v<T, index64>))
  CUDASAFE_HOST_DEVICE constexpr any_index(const T& number, check_site at = {})
      : value(static_cast<
              std::conditional_t<std::is_convertible_v<T, index64>, index64, std::int64_t>>(
            number)),
        site(at) {}

  index64 value;
  check_site site;
};

template <class T>
concept index_like = std::is_convertible_v<T, any_index>;

CUDASAFE_HOST_DEVICE constexpr void expect_subscript(index64 index, index64 size,
                                                     check_site site = nowhere()) {
  expect(0 <= index && index < size, "subscript out of range", {"index", index}, {"size", size},
         site);
}

CUDASAFE_HOST_DEVICE constexpr void expect_slice(index64 offset, index64 count, index64 size,
                                                 source_line where) {
  expect(0 <= offset && offset <= size, "the slice starts out of range", {"offset", offset},
         {"size", size}, where);
  expect(0 <= count && count <= size - offset, "the slice ends out of range", {"count", count},
         {"elements after the offset", size - offset}, where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
