// Thrust's algorithms on buffers and spans.
#pragma once

#include <thrust/device_ptr.h>
#include <thrust/system/cuda/execution_policy.h>

#include <cudasafe/launch/enqueue.hpp>
#include <cudasafe/memory/device_buffer.hpp>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// Thrust's own scratch memory comes from cudaMalloc, which waits for the GPU and cannot be
// captured.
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
        // Stands for the work that Thrust has put on the stream since the allocation.
        enqueue(at_, [](cudaStream_t /*on*/, char* /*used*/) {}, block);
      } catch (const error&) {  // NOLINT(bugprone-empty-catch): the stream or capture is lost, and
                                // its next call says so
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

/// The execution policy that `with_thrust` supplies. It runs on the stream, does not wait unless an
/// algorithm returns a value, and takes scratch memory from the pool.
using thrust_policy =
    decltype(thrust::cuda::par_nosync(std::declval<detail::thrust_scratch&>()).on(cudaStream_t{}));

/// A buffer or span as Thrust sees it, for the length of a `with_thrust` call. If the host
/// dereferences an iterator, Thrust copies on the default stream, without waiting for ours.
template <element T>
class thrust_range {
 public:
  /// Adds const.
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

template <std::move_constructible Function, element... Elements>
auto call_thrust(Function& function, thrust_policy policy, thrust_range<Elements>... ranges) {
  static_assert(!refers_to_device<std::remove_cvref_t<decltype(function(policy, ranges...))>>,
                "cudasafe: a Thrust iterator or reference is good only inside with_thrust; return "
                "a value or a position");
  return function(policy, ranges...);
}

}  // namespace detail

/// Calls `function(thrust_policy, thrust_range...)` now, on the stream's device, and returns its
/// result. The ranges' memory is kept until the work that it put on the stream has run.
template <std::move_constructible Function, detail::gpu_range... Ranges>
auto with_thrust(detail::stream_at stream, Function function, Ranges&&... ranges) {
  detail::resource_refs used;
  detail::view_collector{used}(detail::flat_span(ranges, stream.where)...);
  const detail::library_call call(stream, used);
  detail::clear_earlier_error();
  detail::thrust_scratch scratch(stream);
  return detail::call_thrust(
      function, thrust::cuda::par_nosync(scratch).on(call.stream()),
      detail::access::make_on_host<thrust_range<detail::flat_element<Ranges>>>(
          detail::flat_span(ranges, stream.where))...);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
