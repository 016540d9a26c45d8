// The result of an allocation in a kernel, and the ways to handle its failure.
#pragma once

#include <concepts>
#include <cudasafe/heap/detail/heap_state.hpp>
#include <cudasafe/memory/detail/storage.hpp>
#include <cudasafe/memory/device_span.hpp>

// For the rest of the translation unit, discarding any type that is [[nodiscard]] with a reason is
// an error. nvcc has no narrower switch. A plain [[nodiscard]] still gives only a warning.
#ifdef __NVCC__
#pragma nv_diag_error 3001, 3005
#endif

#define CUDASAFE_UNCHECKED_BLOCK \
  CUDASAFE_REFUSE("the allocation may have failed; use match(on_block, on_failure), or or_trap()")

namespace cudasafe::inline CUDASAFE_ABI {

template <detail::heap_allocator Allocator>
class heap_ref;

namespace detail {

// or_trap reports in unchecked builds too.
[[maybe_unused]] static const registered_module* const module_of_heaps = &this_module<>;

template <class T>
struct allocator_of;
template <heap_allocator Allocator>
struct allocator_of<heap_ref<Allocator>> {
  using type = Allocator;
};

}  // namespace detail

/// A kernel's handle to a heap: `malloc_ref`, `arena_ref` or `pool_ref`.
template <class T>
concept heap_handle = requires { typename detail::allocator_of<T>::type; };

/// The result of `heap_ref::allocate`: either a block of memory or a failure. The destructor frees
/// the block. The elements are accessible only through `match` or `or_trap`.
template <element T, heap_handle Heap>
class [[nodiscard(
    "cudasafe: the allocation is ignored; handle it with match(on_block, on_failure)")]]
allocation {
 public:
  /// Takes over `other`'s block, and leaves `other` as a failed allocation.
  __device__ allocation(allocation&& other) noexcept : inside_(other.inside_) {
    other.inside_.count = failed;
  }
  /// Frees this block, and takes over `other`'s.
  __device__ allocation& operator=(allocation&& other) noexcept {
    if (this == &other) return *this;
    release();
    inside_ = other.inside_;
    other.inside_.count = failed;
    return *this;
  }
  __device__ ~allocation() { release(); }
  CUDASAFE_NO_COPIES(allocation);

  /// Calls `on_block(device_span<T>)` if the allocation succeeded, and `on_failure()` if not.
  /// Returns what the function returns. The span is valid only while the allocation exists.
  ///
  /// @pre Both functions return the same type.
  ///
  /// ```cpp
  /// shelf.take(place).match(
  ///     [&](cs::device_span<unsigned> words) { verify_pattern(words, place, *total); },
  ///     [&] { atomicAdd(&total->refused, 1ULL); });
  /// ```
  template <class OnBlock, class OnFailure>
  __device__ decltype(auto) match(OnBlock&& on_block, OnFailure&& on_failure) const& {
    if (inside_.count == failed) return on_failure();
    return on_block(span());
  }

  /// The same for a temporary, whose block is freed at the end of the statement. Returning a span,
  /// pointer or reference therefore does not compile.
  template <class OnBlock, class OnFailure>
  __device__ decltype(auto) match(OnBlock&& on_block, OnFailure&& on_failure) const&& {
    using result = decltype(on_block(span()));
    static_assert(
        !std::is_reference_v<result> && !std::is_pointer_v<result> && !detail::span_type<result>,
        "cudasafe: the result would outlive the temporary allocation; give the allocation a name");
    return match(on_block, on_failure);
  }

  /// Returns the elements. If the allocation failed, it traps with a report, in every build.
  ///
  /// ```cpp
  /// const auto block = pool.allocate<int>(100);
  /// block.or_trap()[0] = 0;
  /// ```
  [[nodiscard]] __device__ device_span<T> or_trap(detail::check_site site = {}) const& {
    if (inside_.count == failed) {
      detail::trap("an in-kernel allocation failed; make the heap larger",
                   {"element size", sizeof(T)},
                   {"largest block", inside_.allocator.largest_block()}, site);
    }
    return span();
  }
  CUDASAFE_TEMPORARY_VIEW __device__ device_span<T> or_trap() const&&;

  template <integer Index>
  CUDASAFE_UNCHECKED_BLOCK __device__ T& operator[](Index) const;
  CUDASAFE_UNCHECKED_BLOCK __device__ T& operator*() const;
  CUDASAFE_UNCHECKED_BLOCK __device__ T* operator->() const;
  CUDASAFE_UNCHECKED_BLOCK __device__ T* begin() const;
  CUDASAFE_UNCHECKED_BLOCK __device__ T* end() const;
  CUDASAFE_UNCHECKED_BLOCK __device__ operator T*() const;
  CUDASAFE_UNCHECKED_BLOCK __device__ operator device_span<T>() const;

 private:
  friend struct detail::access;
  using allocator_type = detail::allocator_of<Heap>::type;
  static constexpr std::int64_t failed = -1;

  // A count of 0 means a successful allocation that has no block to free.
  CUDASAFE_HOST_DEVICE allocation(const allocator_type& allocator, T* data,
                                  std::int64_t count) noexcept
      : inside_{allocator, data, count} {}

  [[nodiscard]] __device__ device_span<T> span() const {
    return detail::make_span(inside_.data, inside_.count);
  }

  __device__ void release() {
    if (inside_.count > 0)
      inside_.allocator.deallocate(inside_.data, inside_.count * std::int64_t{sizeof(T)});
  }

  struct {
    allocator_type allocator;
    T* data;
    std::int64_t count;
  } inside_;
};

namespace detail {

// Matches the allocations one by one, and collects their spans as arguments for `on_blocks`.
template <class OnBlocks, class OnFailure>
__device__ decltype(auto) match_each(OnBlocks& on_blocks, OnFailure& /*on_failure*/) {
  return on_blocks();
}

template <class OnBlocks, class OnFailure, class First, class... Rest>
__device__ decltype(auto) match_each(OnBlocks& on_blocks, OnFailure& on_failure, const First& first,
                                     const Rest&... rest) {
  return first.match(
      [&](auto block) -> decltype(auto) {
        const auto with_block = [&](auto... others) -> decltype(auto) {
          return on_blocks(block, others...);
        };
        return match_each(with_block, on_failure, rest...);
      },
      on_failure);
}

template <class Match>
struct [[nodiscard(
    "cudasafe: the allocations are ignored; handle them with match(on_blocks, on_failure)")]]
joint_allocation {
  Match match;
};

}  // namespace detail

/// Handles several allocations at once. `all_of(a, b).match(on_blocks, on_failure)` calls
/// `on_blocks` with one span for each if all succeeded, and `on_failure()` otherwise.
///
/// @pre The allocations outlive the result, which refers to them.
///
/// ```cpp
/// cs::all_of(first, second).match(
///     [&](cs::device_span<int4> a, cs::device_span<int4> b) {
///       // ...
///     },
///     [&] { atomicAdd(&total->refused, 1ULL); });
/// ```
template <element... T, heap_handle... Heap>
__device__ auto all_of(const allocation<T, Heap>&... results) {
  const auto match = [&](auto&& on_blocks, auto&& on_failure) -> decltype(auto) {
    return detail::match_each(on_blocks, on_failure, results...);
  };
  return detail::joint_allocation<decltype(match)>{match};
}

}  // namespace cudasafe::inline CUDASAFE_ABI
