// Views whose elements can be accessed only atomically.
#pragma once

#include <cuda/atomic>
#include <cudasafe/launch/detail/launch_traits.hpp>
#include <cudasafe/layout/device_mdspan.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// A number of 4 or 8 bytes, which every GPU can update atomically.
template <class T>
concept atomic_number =
    std::is_arithmetic_v<T> && !std::is_const_v<T> && (sizeof(T) == 4 || sizeof(T) == 8);

/// One element of an `atomic_view`. Its operations are atomic and relaxed, like `atomicAdd`: they
/// order no other memory. Use `published` to hand over data. Each `fetch_` returns the old value.
template <atomic_number T, cuda::thread_scope Scope>
class atomic_element {
  static constexpr auto relaxed = cuda::memory_order_relaxed;

 public:
  /// Refers to `target`.
  __device__ explicit atomic_element(T& target) : target_(target) {}
  atomic_element(const atomic_element&) = default;

  /// The current value.
  [[nodiscard]] __device__ T load() const { return target_.load(relaxed); }
  /// Replaces the value.
  __device__ void store(T value) const { target_.store(value, relaxed); }
  /// Replaces the value, and returns the old one.
  [[nodiscard]] __device__ T exchange(T value) const { return target_.exchange(value, relaxed); }
  /// Stores `value` if the element equals `expected`, and returns whether it did. If not, it sets
  /// `expected` to the element.
  [[nodiscard]] __device__ bool compare_exchange(T& expected, T value) const {
    return target_.compare_exchange_strong(expected, value, relaxed);
  }

  // NOLINTBEGIN(modernize-use-nodiscard): the old value is often not needed
  /// Adds `value`.
  __device__ T fetch_add(T value) const { return target_.fetch_add(value, relaxed); }
  /// Subtracts `value`.
  __device__ T fetch_sub(T value) const { return target_.fetch_sub(value, relaxed); }
  /// Keeps the smaller of the element and `value`.
  __device__ T fetch_min(T value) const { return target_.fetch_min(value, relaxed); }
  /// Keeps the greater of the element and `value`.
  __device__ T fetch_max(T value) const { return target_.fetch_max(value, relaxed); }
  /// A bitwise and, for integers.
  __device__ T fetch_and(T bits) const
    requires std::integral<T>
  {
    return target_.fetch_and(bits, relaxed);
  }
  /// A bitwise or, for integers.
  __device__ T fetch_or(T bits) const
    requires std::integral<T>
  {
    return target_.fetch_or(bits, relaxed);
  }
  /// A bitwise exclusive or, for integers.
  __device__ T fetch_xor(T bits) const
    requires std::integral<T>
  {
    return target_.fetch_xor(bits, relaxed);
  }
  // NOLINTEND(modernize-use-nodiscard)

  /// Adds `value`.
  __device__ void operator+=(T value) const { fetch_add(value); }
  /// Subtracts `value`.
  __device__ void operator-=(T value) const { fetch_sub(value); }
  /// Subtracts 1.
  __device__ void operator--() const { fetch_sub(1); }
  /// Adds 1.
  __device__ void operator++() const { fetch_add(1); }
  /// Adds 1, and returns the old value.
  __device__ T operator++(int) const { return fetch_add(1); }

#define CUDASAFE_NOT_ATOMIC                                                                        \
  CUDASAFE_REFUSE(                                                                                 \
      "a read and a later write of an atomic element are not one atomic step; use += or a fetch_ " \
      "function, or write load() or store()")                                                      \
  __device__
  CUDASAFE_NOT_ATOMIC operator T() const;
  // NOLINTBEGIN(misc-unconventional-assign-operator): they are only refusals
  CUDASAFE_NOT_ATOMIC void operator=(T) const;
  CUDASAFE_NOT_ATOMIC void operator=(const atomic_element&) const;
  // NOLINTEND(misc-unconventional-assign-operator)
#undef CUDASAFE_NOT_ATOMIC

 private:
  cuda::atomic_ref<T, Scope> target_;
};

/// A view that allows only atomic access. `View` is a `device_span`, a `device_span32` or a
/// `device_mdspan` of numbers, and subscripts follow its rules. As a kernel parameter, it takes the
/// argument of a `View`. `Scope` says which threads may access an element at the same time.
///
/// ```cpp
/// if (counts[bin] != 0) bins[bin] += counts[bin];
/// ```
template <class View, cuda::thread_scope Scope = cuda::thread_scope_device>
  requires(detail::span_type<View> || detail::span32_type<View> || mdspan_view<View>) &&
          atomic_number<typename View::element_type>
class atomic_view {
  using subscript =
      std::conditional_t<detail::span_type<View>, detail::flat_offset, detail::any_index>;

 public:
  /// The type of the elements.
  using value_type = View::element_type;
  /// What a subscript returns.
  using reference = atomic_element<value_type, Scope>;

  /// An empty view.
  atomic_view() = default;
  /// Views `elements`.
  CUDASAFE_HOST_DEVICE atomic_view(const View& elements) : inside_(elements) {}
  /// Views a buffer or an array, so that one can initialize a struct's member.
  template <detail::owner_type Owner>
    requires std::convertible_to<Owner&, View>
  atomic_view(Owner& elements) : inside_(elements) {}

  /// The number of elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE index64 size() const { return inside_.size(); }
  /// The number of elements along `axis`, for a multi-dimensional view.
  [[nodiscard]] CUDASAFE_HOST_DEVICE index64 extent(std::size_t axis) const
    requires mdspan_view<View>
  {
    return inside_.extent(axis);
  }

  /// The element at `index`, for a view of rank 1.
  __device__ reference operator[](subscript index) const {
    if constexpr (mdspan_view<View>) {
      return (*this)(index);
    } else {
      index.site.is_atomic = true;
      return reference(inside_[index]);
    }
  }
  /// The element at these coordinates, for a multi-dimensional view.
  template <integer... Others>
    requires mdspan_view<View>
  __device__ reference operator()(detail::any_index first, Others... others) const {
    first.site.is_atomic = true;
    return reference(inside_({first.value, others...}, first.site));
  }

 private:
  friend struct detail::access;

  View inside_;
};

/// An `atomic_view` of a flat range.
template <atomic_number T>
using atomic_span = atomic_view<device_span<T>>;

/// The same, with the 32-bit subscripts and the launch's checks of a `device_span32`.
template <atomic_number T>
using atomic_span32 = atomic_view<device_span32<T>>;

template <class View, cuda::thread_scope Scope>
struct argument_traits<atomic_view<View, Scope>> {
  template <class Visit>
  static void views(const atomic_view<View, Scope>& value, Visit& visit) {
    visit.limited_to(detail::access_mode::atomic)(detail::access::inside(value));
  }
};

namespace detail {

template <class View, cuda::thread_scope Scope>
struct launch_traits<atomic_view<View, Scope>> : wraps_view<atomic_view<View, Scope>, View> {
  static constexpr access_mode strongest = access_mode::atomic;
};

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
