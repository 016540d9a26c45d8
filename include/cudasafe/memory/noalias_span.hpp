// The read-only view that loads through the read-only data cache.
#pragma once

#include <cudasafe/memory/device_span.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// The widest type that T's alignment allows a load to use.
template <element T>
using load_word = std::conditional_t<
    alignof(T) >= 16, uint4,
    std::conditional_t<
        alignof(T) == 8, unsigned long long,
        std::conditional_t<alignof(T) == 4, unsigned,
                           std::conditional_t<alignof(T) == 2, unsigned short, unsigned char>>>>;

// The compiler ignores __restrict__ on a struct member, so this calls __ldg explicitly.
template <element T>
CUDASAFE_HOST_DEVICE T load_read_only(const T* address) {
#ifdef __CUDA_ARCH__
  constexpr int count = sizeof(T) / sizeof(load_word<T>);
  struct {
    load_word<T> word[count];
  } words;
  for (int i = 0; i < count; ++i)
    words.word[i] = __ldg(reinterpret_cast<const load_word<T>*>(address) + i);
  return from_bytes<T>(words);
#else
  return *address;
#endif
}

}  // namespace detail

/// A view of elements that nothing writes while the kernel runs. It loads with `__ldg`, as
/// `const T* __restrict__` does. A launch throws `usage_error` if a `noalias_span` parameter
/// overlaps a writable `device_span` or `device_span32` parameter. Other kinds of parameter, and
/// views inside structs, are not checked.
template <element T>
class noalias_span {
  static_assert(std::is_const_v<T>,
                "cudasafe: a noalias_span is read-only; write noalias_span<const T>");

 public:
  /// `T`, which is const.
  using element_type = T;
  /// `T` without const or volatile.
  using value_type = std::remove_cv_t<T>;

  /// An empty view.
  noalias_span() = default;

  /// Views `elements`.
  template <detail::viewable_as<T> U>
  CUDASAFE_HOST_DEVICE constexpr noalias_span(device_span<U> elements) noexcept
      : inside_(elements) {}

  /// Views a buffer, so that a buffer can initialize a struct's `noalias_span` member.
  template <detail::buffer_of<T> Buffer>
  noalias_span(Buffer& elements) : inside_(elements) {}

  /// The number of elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 size() const noexcept {
    return inside_.size();
  }
  /// The size in bytes.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 size_bytes() const noexcept {
    return inside_.size_bytes();
  }
  /// Whether the view has no elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr bool empty() const noexcept {
    return inside_.empty();
  }

  /// The raw address, for device functions that take one. Loads through it are ordinary ones.
  /// Kernels only.
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS T* data() const { return inside_.data(); }

  /// The value at `index`, which must not be a run-time 32-bit value. Kernels only.
  CUDASAFE_DEVICE_ACCESS value_type operator[](detail::flat_offset index) const {
    return detail::load_read_only(&inside_[index]);
  }

  /// A view of `count` elements from `offset`, which must lie within this view.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr noalias_span subspan(detail::flat_offset offset,
                                                                    index64 count,
                                                                    source_line where = {}) const {
    return inside_.subspan(offset, count, where);
  }

  /// A view of the elements from `offset` to the end.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr noalias_span subspan(detail::flat_offset offset,
                                                                    source_line where = {}) const {
    return inside_.subspan(offset, where);
  }
  /// A view of the first `count` elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr noalias_span first(index64 count,
                                                                  source_line where = {}) const {
    return inside_.first(count, where);
  }
  /// A view of the last `count` elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr noalias_span last(index64 count,
                                                                 source_line where = {}) const {
    return inside_.last(count, where);
  }

  CUDASAFE_NO_POINTER_ARITHMETIC(noalias_span, noalias_span);

  /// A view of the same bytes as elements of type `U`. It checks the size and the alignment.
  template <element U>
  [[nodiscard]] CUDASAFE_HOST_DEVICE noalias_span<const U> as(source_line where = {}) const {
    return inside_.template as<U>(where);
  }

 private:
  friend struct detail::access;

  device_span<T> inside_;
};

template <element T>
struct argument_traits<noalias_span<T>> {
  template <class Visit>
  static void views(const noalias_span<T>& value, Visit& visit) {
    visit(detail::access::inside(value));
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI
