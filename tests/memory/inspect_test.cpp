// The compile-time inspection of argument types.
#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include <array>
#include <complex>
#include <cudasafe/memory.hpp>
#include <iterator>
#include <span>

#include "support/check.hpp"

namespace {

using cs::detail::flaw;
using span = cs::device_span<float>;

template <class T>
constexpr flaw flaw_in = cs::detail::inspect<T>().problem;

struct empty {};
struct plain {
  int count;
  float weights[300][4];
  empty tag;
  std::array<double, 3> origin;
  unsigned flag : 1;
};
struct over_empty : empty {
  int a;
  span b;
};
struct no_default {
  explicit no_default(int /*value*/) {}
};
struct with_no_default {
  int a;
  no_default b;
  span c;
};
struct wide {
  int a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, b0, b1, b2, b3, b4, b5, b6, b7, b8, b9, c0, c1, c2,
      c3, c4, c5, c6, c7, c8, c9;
  int d0, d1, d2, d3, d4, d5, d6, d7, d8, d9, e0, e1, e2, e3, e4, e5, e6, e7, e8, e9, f0, f1, f2,
      f3, f4, f5, f6, f7, f8, f9;
  int g0, g1, g2;
  int* last;
};
template <class T>
struct holder {
  int before;
  T value;
  int after = 1;
};
struct derived : plain {
  int more;
};
class hidden {
  [[maybe_unused]] long value_ = 0;
};
class small_hidden {
  [[maybe_unused]] int values_[5]{};
};
struct small_derived : float3 {
  int more;
};
union small_union {
  float real;
  char bytes[12];
};
struct anonymous_union {
  int tag[2];
  union {
    float real;
    unsigned bits;
  };
};
struct __attribute__((packed)) packed_pointer {
  char tag;
  int* pointer;
};
struct small_copier {
  small_copier(const small_copier& other) : value(other.value + 1) {}
  int value;
};
struct vouched_copier : small_copier {
  using small_copier::small_copier;
};
class vouched : hidden {};
union either {
  int number;
  int* pointer;
};

}  // namespace

template <>
struct cs::argument_traits<vouched> {};
template <>
struct cs::argument_traits<vouched_copier> {};

static_assert(flaw_in<plain> == flaw::none && !cs::detail::holds_views<plain>);
static_assert(flaw_in<over_empty> == flaw::none && cs::detail::holds_views<over_empty>);
static_assert(flaw_in<with_no_default> == flaw::none && cs::detail::holds_views<with_no_default>);
static_assert(cs::detail::holds_views<holder<std::array<holder<span[2]>, 2>>>);
static_assert(flaw_in<holder<float4>> == flaw::none && flaw_in<holder<dim3>> == flaw::none);
static_assert(flaw_in<holder<__nv_bfloat16>> == flaw::none &&
              flaw_in<holder<__half2>> == flaw::none && flaw_in<__nv_fp8_e4m3> == flaw::none);
static_assert(flaw_in<holder<std::complex<float>>> == flaw::none &&
              flaw_in<holder<const cs::index64>> == flaw::none);
static_assert(flaw_in<holder<vouched>> == flaw::none &&
              cs::detail::holds_views<std::pair<int, span>>);
static_assert(std::is_same_v<decltype(cs::borrow(std::declval<over_empty*>(), 1)),
                             cs::device_span<const over_empty>>);

static_assert(flaw_in<small_hidden> == flaw::none && flaw_in<small_derived> == flaw::none &&
              flaw_in<small_union> == flaw::none && flaw_in<anonymous_union> == flaw::none &&
              flaw_in<holder<vouched_copier>> == flaw::none);
static_assert(flaw_in<std::pair<double, holder<anonymous_union>>> == flaw::none);
static_assert(flaw_in<packed_pointer> == flaw::pointer && flaw_in<small_copier> == flaw::not_bytes);

static_assert(flaw_in<wide> == flaw::pointer &&
              flaw_in<holder<holder<int* [2][2]>>> == flaw::pointer);
static_assert(flaw_in<std::array<const char*, 2>> == flaw::pointer &&
              flaw_in<holder<void (*)()>> == flaw::pointer);
static_assert(flaw_in<holder<int&>> == flaw::reference &&
              flaw_in<holder<const int&>> == flaw::reference);
static_assert(flaw_in<holder<holder<const plain&>>> == flaw::reference);
static_assert(flaw_in<holder<std::span<int>>> == flaw::opaque && flaw_in<hidden> == flaw::opaque);
static_assert(flaw_in<derived> == flaw::opaque && flaw_in<holder<either>> == flaw::opaque);
static_assert(flaw_in<holder<std::vector<int>>> == flaw::not_bytes &&
              flaw_in<cs::device_buffer<int>> == flaw::owner);

static_assert(std::is_trivially_copyable_v<span> && sizeof(span) == 24);
static_assert(std::random_access_iterator<cs::device_ptr<int>> &&
              !std::ranges::contiguous_range<span>);
static_assert(!std::is_copy_constructible_v<cs::device_buffer<int>> &&
              !std::is_copy_assignable_v<cs::pinned_buffer<int>>);
static_assert(std::is_nothrow_move_constructible_v<cs::device_buffer<int>> &&
              !std::is_copy_constructible_v<cs::stream>);
static_assert(std::is_same_v<decltype(std::declval<const cs::device_buffer<int>&>().view()),
                             cs::device_span<const int>>);
static_assert(std::is_same_v<cs::device_buffer<over_empty>::element_type, const over_empty>);
