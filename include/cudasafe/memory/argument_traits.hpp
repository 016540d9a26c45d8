// The one customisation point: how a type reaches the GPU, and what it keeps alive.
#pragma once

#include <cudasafe/core/access.hpp>
#include <type_traits>

// Declared, not included: their headers are slow to compile.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;
struct __nv_fp8_e4m3;
struct __nv_fp8x2_e4m3;
struct __nv_fp8x4_e4m3;
struct __nv_fp8_e5m2;
struct __nv_fp8x2_e5m2;
struct __nv_fp8x4_e5m2;
struct __nv_fp8_e8m0;
struct __nv_fp8x2_e8m0;
struct __nv_fp8x4_e8m0;
struct __nv_fp6_e2m3;
struct __nv_fp6x2_e2m3;
struct __nv_fp6x4_e2m3;
struct __nv_fp6_e3m2;
struct __nv_fp6x2_e3m2;
struct __nv_fp6x4_e3m2;
struct __nv_fp4_e2m1;
struct __nv_fp4x2_e2m1;
struct __nv_fp4x4_e2m1;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace cudasafe::inline CUDASAFE_ABI {

class index64;

namespace detail {

struct not_opted_in {};

template <class T, class... Choices>
concept one_of = (std::is_same_v<T, Choices> || ...);

template <class T>
concept plain_number =
    one_of<T, index64, dim3, __half, __half2, __nv_bfloat16, __nv_bfloat162, __nv_fp8_e4m3,
           __nv_fp8x2_e4m3, __nv_fp8x4_e4m3, __nv_fp8_e5m2, __nv_fp8x2_e5m2, __nv_fp8x4_e5m2,
           __nv_fp8_e8m0, __nv_fp8x2_e8m0, __nv_fp8x4_e8m0, __nv_fp6_e2m3, __nv_fp6x2_e2m3,
           __nv_fp6x4_e2m3, __nv_fp6_e3m2, __nv_fp6x2_e3m2, __nv_fp6x4_e3m2, __nv_fp4_e2m1,
           __nv_fp4x2_e2m1, __nv_fp4x4_e2m1>;

}  // namespace detail

/// Specialise this for a type that cudasafe cannot look into, to vouch that it holds no host
/// pointer. An empty specialisation is enough. Each of these static members is optional:
///
/// - `void views(const T& value, auto& visit)` calls `visit(member, ...)` with the members that
///   hold views, so that their owners are checked and kept alive.
/// - `auto view(T& owner)` makes `T` an owner, which a kernel receives as the result.
/// - `auto pointer(const T& value)` gives the device address that a raw-pointer parameter receives.
template <class T>
struct argument_traits : detail::not_opted_in {};

template <detail::plain_number T>
struct argument_traits<T> {};

namespace detail {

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
