// Runs Thrust's algorithms on buffers and spans.
#pragma once

#include <thrust/device_ptr.h>
#include <thrust/system/cuda/execution_policy.h>

#include <cudasafe/launch/enqueue.hpp>
#include <cudasafe/memory/device_buffer.hpp>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// The allocator for Thrust's temporary storage. Thrust's default one uses `cudaMalloc`, which can
// wait for the GPU and cannot be captured.
class thrust_scratch {
 public:
  using value_type = char;

  explicit thrust_scratch(const stream_at& at) : at_(at) {}

  char* allocate(std::ptrdiff_t bytes) {
    return address_of(blocks_.emplace_back(at_.stream, bytes, at_.where));
  }

  void deallocate(const char* address, std::size_t /*bytes*/) noexcept {
    std::erase_if(blocks_, [&](device_buffer<char>& block) {
      if (address_of(block) != address) return false;
      try {
        // An empty `enqueue` records that the stream has used the block, so that it is freed only
        // after the work that Thrust has enqueued.
        enqueue(at_, [](cudaStream_t /*on*/, char* /*used*/) {}, block);
      } catch (const error&) {  // NOLINT(bugprone-empty-catch)
        // The stream or its capture has failed, and the next call on it reports that.
      }
      return true;
    });
  }

 private:
  char* address_of(device_buffer<char>& block) const {
    return static_cast<char*>(endpoint_at(block, at_.where).address);
  }

  stream_at at_;
  std::vector<device_buffer<char>> blocks_;
};

}  // namespace detail

/// The execution policy that `with_thrust` passes to your function. It runs on the stream, and
/// allocates temporary storage from the memory pool. It uses Thrust's `par_nosync`, so an algorithm
/// synchronizes only if it must, as it does to return a value.
using thrust_policy =
    decltype(thrust::cuda::par_nosync(std::declval<detail::thrust_scratch&>()).on(cudaStream_t{}));

/// A buffer or span as a range of Thrust iterators. It is valid only during the `with_thrust` call.
/// If the host dereferences an iterator, Thrust copies the element on the default stream, without
/// waiting for your stream.
template <element T>
class thrust_range {
 public:
  /// Converts a writable range to a read-only one.
  template <detail::viewable_as<T> U>
  thrust_range(thrust_range<U> other) noexcept : first_(other.begin().get()), size_(other.size()) {}

  /// Thrust's iterator to the first element.
  [[nodiscard]] thrust::device_ptr<T> begin() const noexcept {
    return thrust::device_ptr<T>(first_);
  }
  /// Thrust's iterator past the last element.
  [[nodiscard]] thrust::device_ptr<T> end() const noexcept { return begin() + size_; }
  /// The number of elements, as the built-in type that Thrust's `_n` algorithms need.
  [[nodiscard]] std::int64_t size() const noexcept { return size_; }

 private:
  friend struct detail::access;

  explicit thrust_range(device_span<T> elements) noexcept
      : first_(detail::access::inside(elements).data), size_(elements.size()) {}

  T* first_;
  std::int64_t size_;
};

namespace detail {

template <class T>
inline constexpr bool refers_to_device = false;
template <class T>
inline constexpr bool refers_to_device<thrust::device_ptr<T>> = true;
template <class T>
inline constexpr bool refers_to_device<thrust::device_reference<T>> = true;
template <class T>
inline constexpr bool refers_to_device<thrust_range<T>> = true;

// A writable range only counts as read if the function takes it as a const one.
template <class... Parameters, element... Elements>
void collect_ranges(type_list<Parameters...> /*types*/, resource_refs& used,
                    device_span<Elements>... ranges) {
  if constexpr (sizeof...(Parameters) == sizeof...(Elements)) {
    (view_collector{used, nullptr,
                    std::is_same_v<Parameters, thrust_range<const Elements>>
                        ? access_mode::read
                        : access_mode::write}(ranges),
     ...);
  } else {
    view_collector{used}(ranges...);
  }
}

template <std::move_constructible Function, element... Elements>
auto call_thrust(Function& function, thrust_policy policy, thrust_range<Elements>... ranges) {
  static_assert(!refers_to_device<std::remove_cvref_t<decltype(function(policy, ranges...))>>,
                "cudasafe: a Thrust iterator or reference is good only inside with_thrust; return "
                "a value or a position");
  return function(policy, ranges...);
}

}  // namespace detail

/// Calls `function(thrust_policy, thrust_range...)` immediately, with the stream's device current,
/// and returns its result. The ranges' memory stays alive until the work that the function enqueued
/// has finished.
///
/// @pre `function` passes the policy to every algorithm, and does not store the iterators.
/// @throws usage_error if a range's owner has been destroyed. Thrust's own exceptions pass through.
///
/// ```cpp
/// const cs::index64 distinct = cs::with_thrust(
///     stream,
///     [](cs::thrust_policy policy, cs::thrust_range<int> all) {
///       thrust::sort(policy, all.begin(), all.end());
///       return thrust::unique(policy, all.begin(), all.end()) - all.begin();
///     },
///     readings);
/// ```
template <std::move_constructible Function, detail::gpu_range... Ranges>
auto with_thrust(detail::stream_at stream, Function function, Ranges&&... ranges) {
  detail::resource_refs used;
  detail::collect_ranges(detail::parameters_of<Function>(), used,
                         detail::flat_span(ranges, stream.where)...);
  const detail::library_call call(stream, used);
  detail::clear_earlier_error();
  detail::thrust_scratch scratch(stream);
  return detail::call_thrust(
      function, thrust::cuda::par_nosync(scratch).on(call.stream()),
      detail::access::make_on_host<thrust_range<detail::flat_element<Ranges>>>(
          detail::flat_span(ranges, stream.where))...);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
