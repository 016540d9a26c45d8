// Shared memory as a typed kernel parameter.
#pragma once

#include <cstdint>
#include <cudasafe/core/detail/offset.hpp>
#include <cudasafe/core/narrow.hpp>
#include <cudasafe/memory/device_span.hpp>

#ifdef __CUDACC__
#include <cudasafe/detail/ptx/sync.hpp>
#endif

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// The only alignment that is guaranteed for the start of dynamic shared memory.
inline constexpr std::uint32_t shared_base_alignment = 16;

#ifdef __CUDACC__
__device__ inline std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

__device__ inline char* dynamic_shared_base() {
  alignas(shared_base_alignment) extern __shared__ char cudasafe_dynamic_shared[];
  return cudasafe_dynamic_shared;
}
#endif

// The address of the T at `offset` in dynamic shared memory. An overaligned T is rounded up to its
// alignment here, and the launch has reserved the padding for that.
template <element T>
CUDASAFE_HOST_DEVICE T* shared_pointer([[maybe_unused]] std::uint32_t offset) {
#ifdef __CUDA_ARCH__
  std::uint32_t address = shared_address(dynamic_shared_base()) + offset;
  if constexpr (alignof(T) > shared_base_alignment)
    address = (address + alignof(T) - 1) / alignof(T) * alignof(T);
  return static_cast<T*>(__cvta_shared_to_generic(address));
#else
  return nullptr;
#endif
}

}  // namespace detail

/// A view of a block's shared memory. Subscripts may have any integer type. As a kernel parameter,
/// it takes the argument `shared<T>(count)`. Inside a kernel, it can also view a `__shared__`
/// array.
///
/// ```cpp
/// __global__ void reverse(cs::shared_span<double> staging, cs::device_span<double> values) {
/// // ...
/// cs::launch(stream, {cs::blocks{1}, cs::threads{128}}, reverse, cs::shared<double>(x.size()), x);
/// ```
template <element T>
class shared_span {
 public:
  /// `T`, which may be const.
  using element_type = T;
  /// `T` without const or volatile.
  using value_type = std::remove_cv_t<T>;
  /// Tells `as_mdspan` to use 32-bit offsets.
  static constexpr bool is_in_shared_memory = true;

  /// An empty view.
  shared_span() = default;

#ifdef __CUDACC__
  /// Views all the elements of a `__shared__` array, of any rank.
  template <class Array>
    requires(std::is_bounded_array_v<Array> &&
             detail::viewable_as<std::remove_all_extents_t<Array>, T>)
  __device__ shared_span(Array& array)
      : offset_(detail::shared_address(array) -
                detail::shared_address(detail::dynamic_shared_base())),
        size_(sizeof(Array) / (sizeof(T))) {
    detail::expect(detail::ptx::is_shared(array), "the array is not in shared memory",
                   {"size", size_}, {"element size", sizeof(T)});
  }
#endif

  /// Converts a writable view into a read-only one.
  template <detail::viewable_as<T> U>
  CUDASAFE_HOST_DEVICE constexpr shared_span(shared_span<U> other) noexcept
      : offset_(other.offset_), size_(other.size_) {}

  /// The number of elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 size() const noexcept { return size_; }
  /// The size in bytes.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 size_bytes() const noexcept {
    return size() * sizeof(T);
  }

  /// The element at `index`. Kernels only.
  CUDASAFE_DEVICE_ACCESS T& operator[](detail::any_index index) const {
    detail::expect_subscript(index.value, size(), index.site);
    return detail::watched(begin()[static_cast<std::uint32_t>(index.value.value())],
                           index.value.value(), index.site);
  }

  /// The raw address, for device functions that take one. Kernels only.
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS T* data() const { return begin(); }
  /// The first element's address. Kernels only.
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS T* begin() const {
    return detail::shared_pointer<T>(offset_);
  }
  /// The address after the last element. Kernels only.
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS T* end() const { return begin() + size_; }

  /// A view of `count` elements from `offset`, which must lie within this view. Kernels only.
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS shared_span subspan(index64 offset, index64 count) const {
    detail::expect_slice(offset, count, size(), detail::nowhere());
    return {offset_ + static_cast<std::uint32_t>((offset * sizeof(T)).value()), count};
  }
  /// A view of the first `count` elements. Kernels only.
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS shared_span first(index64 count) const {
    return subspan(0, count);
  }
  /// A view of the last `count` elements. Kernels only.
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS shared_span last(index64 count) const {
    return subspan(size() - count, count);
  }

  /// A view of the same bytes as elements of type `U`, such as `float4`. Kernels only.
  ///
  /// @pre The data is aligned for `U`, and its size in bytes is a multiple of `sizeof(U)`.
  template <element U>
  [[nodiscard]] CUDASAFE_DEVICE_ACCESS shared_span<detail::with_const_of<T, U>> as(
      source_line where = {}) const {
    const auto elements = detail::make_span(begin(), size()).template as<U>(where);
    // An overaligned T starts past its offset, and a U may not round up in the same way.
    const auto skipped =
        reinterpret_cast<const char*>(begin()) - detail::shared_pointer<const char>(offset_);
    return {offset_ + static_cast<std::uint32_t>(skipped), elements.size()};
  }

  /// Converts to a `device_span`, so that one function can take global or shared memory. Kernels
  /// only.
  template <element U>
    requires detail::viewable_as<T, U>
  CUDASAFE_DEVICE_ACCESS operator device_span<U>() const {
    return detail::make_span(begin(), size());
  }

 private:
  friend struct detail::access;
  template <element>
  friend class shared_span;

  CUDASAFE_HOST_DEVICE constexpr shared_span(std::uint32_t offset, index64 size) noexcept
      : offset_(offset), size_(static_cast<std::uint32_t>(size.value())) {}

  std::uint32_t offset_ = 0;
  std::uint32_t size_ = 0;
};

#ifdef __CUDACC__
/// Deduces the element type from an array.
template <class Array>
  requires std::is_bounded_array_v<Array>
shared_span(Array&) -> shared_span<std::remove_all_extents_t<Array>>;
#endif

/// A kernel parameter for one `T` in shared memory, such as a struct of tiles. It takes the
/// argument `shared<T>()`.
template <element T>
class shared_ref {
 public:
  /// The type of the object.
  using element_type = T;

#if CUDASAFE_SANITIZE
  // Threads use different parts of a large object.
  CUDASAFE_DEVICE_ACCESS friend T& operator*(detail::located<shared_ref> at) {
    T& object = *at.view.operator->();
    return sizeof(T) <= 16 ? detail::watched(object, 0, at.site) : object;
  }
#else
  /// The object, which starts uninitialized. Kernels only.
  CUDASAFE_DEVICE_ACCESS T& operator*() const { return *detail::shared_pointer<T>(offset_); }
#endif
  /// A member of the object. Kernels only.
  CUDASAFE_DEVICE_ACCESS T* operator->() const { return detail::shared_pointer<T>(offset_); }

 private:
  friend struct detail::access;
  CUDASAFE_HOST_DEVICE constexpr explicit shared_ref(std::uint32_t offset) noexcept
      : offset_(offset) {}

  std::uint32_t offset_;
};

/// A launch argument that requests shared memory for `count` uninitialized elements in each block.
/// The launch lays out all such requests, and opts the kernel in to more than 48 KiB if needed.
template <element T>
struct shared {
  /// Requests `size` elements.
  constexpr explicit shared(index64 size = 1) noexcept : count(size) {}
  /// The number of elements.
  index64 count;
};

}  // namespace cudasafe::inline CUDASAFE_ABI
