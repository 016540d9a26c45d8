// The contiguous ranges that can be the source or destination of a copy or fill.
#pragma once

#include <cudasafe/memory/detail/storage.hpp>
#include <cudasafe/memory/device_span32.hpp>
#include <span>

namespace cudasafe::inline CUDASAFE_ABI {

template <element T>
class device_object;

namespace detail {

// The view of a device_object is a pointer, but copy and fill treat it as a range of one element.
template <class T>
concept single_object = std::same_as<T, device_object<typename T::value_type>>;

template <class T>
concept gpu_range =
    single_object<std::remove_cvref_t<T>> || span_type<view_type<T>> || span32_type<view_type<T>>;

template <class T>
concept host_range = !gpu_range<T> && !opted_in<T> &&
                     // Testing `std::span{range}` would not work: after a failed consteval call,
                     // nvcc reports it as invalid, which hides the real error.
                     requires(std::remove_reference_t<T>& range) {
                       requires std::is_pointer_v<decltype(std::data(range))>;
                       std::size(range);
                     };

template <class T>
concept flat_range = gpu_range<T> || host_range<T>;

// Returns the range as a device_span. For a host range, the span is never passed to a kernel.
template <flat_range Range>
auto flat_span(Range& range, source_line where) {
  if constexpr (single_object<std::remove_cv_t<Range>>) {
    using item = with_const_of<Range, typename Range::element_type>;
    return access::inside(range).template span<item>(where);
  } else if constexpr (gpu_range<Range>) {
    const device_span<typename view_type<Range>::element_type> elements = view_of(range, where);
    return elements;
  } else {
    return make_span(std::data(range), std::size(range));
  }
}

template <flat_range Range>
using flat_element =
    typename decltype(flat_span(std::declval<std::remove_reference_t<Range>&>(), {}))::element_type;

template <class Range, class T>
concept host_range_of =
    host_range<const Range> && std::is_same_v<const flat_element<const Range>, const T>;

// A source or destination, with its element type erased.
struct endpoint {
  void* address = nullptr;
  index64 count;
  index64 element_bytes;
  token key;
  bool foreign_host = false;  // host memory that the library does not own

  [[nodiscard]] std::size_t bytes() const noexcept {
    return static_cast<std::size_t>(count * element_bytes);
  }

  [[nodiscard]] memory_access read() const noexcept {
    return memory_access::to(address, count * element_bytes, access_mode::read);
  }

  // Under capture, each launch repeats an initialization, and a parallel branch may rely on the
  // value that is already there. So an initialization is never a certain write.
  [[nodiscard]] memory_access write(bool initializes = false) const noexcept {
    memory_access touched = memory_access::to(address, count * element_bytes, access_mode::write);
    touched.certain = !initializes;
    return touched;
  }
};

inline bool overlap(const endpoint& a, const endpoint& b) noexcept {
  const auto first = reinterpret_cast<std::uintptr_t>(a.address);
  const auto second = reinterpret_cast<std::uintptr_t>(b.address);
  return a.count > 0 && b.count > 0 && first < second + b.bytes() && second < first + a.bytes();
}

template <element T>
endpoint endpoint_of(device_span<T> elements, bool foreign_host = false) noexcept {
  const auto& inside = access::inside(elements);
  return {const_cast<std::remove_cv_t<T>*>(inside.data), inside.size, sizeof(T), inside.key,
          foreign_host};
}

template <flat_range Range>
endpoint endpoint_at(Range& range, source_line where) {
  return endpoint_of(flat_span(range, where), host_range<Range>);
}

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
