// The storage of every owner of elements, and the base class of the buffers.
#pragma once

#include <cudasafe/core/detail/poison.hpp>
#include <cudasafe/detail/arguments/inspect.hpp>
#include <cudasafe/memory/argument_traits.hpp>
#include <cudasafe/memory/detail/device_memory.hpp>
#include <cudasafe/memory/device_span.hpp>
#include <utility>

#define CUDASAFE_HOST_ACCESS __attribute__((unavailable(CUDASAFE_HOST_ACCESS_ERROR)))

// Declares an owner's implicit conversions: an lvalue converts to its view, a const lvalue converts
// to its read-only view, and converting a temporary is a compile error.
#define CUDASAFE_CONVERTS_TO_VIEW(view_template, item) \
  template <element U>                                 \
    requires detail::viewable_as<item, U>              \
  operator view_template<U>() & {                      \
    return this->view(detail::nowhere());              \
  }                                                    \
  template <std::same_as<const item> U>                \
  operator view_template<U>() const& {                 \
    return this->view(detail::nowhere());              \
  }                                                    \
  template <element U>                                 \
    requires detail::viewable_as<item, U>              \
  CUDASAFE_TEMPORARY_VIEW operator view_template<U>() const&&

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class From, class To>
consteval bool require_reinterpretable() {
  static_assert(require_gpu_safe<To>());
  static_assert(!holds_views<From> && !holds_views<To>,
                "cudasafe: as<U>() cannot make or take apart views, which would lose their owners");
  return true;
}

// Owns a memory block of `count` elements or rows, and detects use after a move.
class storage {
 public:
  storage() = default;
  storage(owner<memory_block> block, index64 count) noexcept
      : block_(std::move(block)), count_(count) {}
  storage(storage&& other) noexcept
      : block_(std::move(other.block_)), count_(std::exchange(other.count_, moved_from)) {}
  storage& operator=(storage&& other) noexcept {
    block_ = std::move(other.block_);
    count_ = std::exchange(other.count_, moved_from);
    return *this;
  }
  ~storage() = default;

  [[nodiscard]] index64 count() const noexcept { return max(count_, 0); }
  [[nodiscard]] const owner<memory_block>& block() const noexcept { return block_; }
  void set_count(index64 count) noexcept { count_ = count; }

  void require_not_moved_from(source_line where) const {
    if (count_ == moved_from) fail("the object has been moved from", {{"type", "buffer"}}, where);
  }

  template <element T>
  [[nodiscard]] device_span<T> span(source_line where) const {
    require_not_moved_from(where);
    return make_span(block_ ? static_cast<T*>(block_->address) : nullptr, count_, block_.key());
  }

  // Makes the block keep alive the owners of the views in `values`, which are about to be uploaded
  // at `offset`, `stride` bytes apart.
  template <element T>
  void keep_views_of(const T* values, index64 size, source_line where, index64 offset = 0,
                     index64 stride = sizeof(T)) const {
    if constexpr (holds_views<T>) {
      resource_refs refs;
      for (index64 i = 0; i < size; ++i) {
        const std::size_t earlier = refs.entries().size();
        view_collector{refs}(values[i.value()]);
        for (resource_refs::entry& added : refs.entries().subspan(earlier))
          added.touched.stored_at = index64{word_of(block_->address)} + offset + i * stride;
      }
      if (block_) refs.give_to(*block_, -1, where);
    }
  }

 private:
  static constexpr std::int64_t moved_from = -1;

  owner<memory_block> block_;
  index64 count_;
};

template <element T>
index64 bytes_for(index64 count, source_line where) {
  static_assert(require_gpu_safe<T>());
  static_assert(alignof(T) <= 256, "cudasafe: allocations are aligned to at most 256 bytes");
  return byte_count(count, sizeof(T), where);
}

template <element T>
storage device_storage(const stream_handle& stream, index64 count, source_line where,
                       block_source* source = nullptr) {
  return {allocate_on_device(stream, bytes_for<T>(count, where), where, int32_element<T>, source),
          count};
}

// The members that device_buffer, pinned_buffer and managed_buffer share.
template <element T>
class buffer_base {
  static_assert(!std::is_const_v<T>,
                "cudasafe: a buffer's elements cannot be const; make the buffer const");

 public:
  /// The type of the elements.
  using value_type = T;
  /// `T`, or `const T` if it holds views.
  using element_type = viewed_element<T>;

  /// The number of elements.
  [[nodiscard]] index64 size() const noexcept { return inside_.count(); }
  /// The size in bytes.
  [[nodiscard]] index64 size_bytes() const noexcept { return size() * sizeof(T); }
  /// Whether the buffer has no elements.
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }

  /// A view of all elements, for kernels.
  [[nodiscard]] device_span<element_type> view(source_line where = {}) & {
    return inside_.template span<element_type>(where);
  }
  /// A read-only view of all elements.
  [[nodiscard]] device_span<const T> view(source_line where = {}) const& {
    return inside_.template span<const T>(where);
  }
  CUDASAFE_TEMPORARY_VIEW device_span<element_type> view() const&&;

  /// A view of `count` elements from `offset`, which must not be a run-time 32-bit value. Throws
  /// `usage_error` unless the slice lies within the buffer.
  [[nodiscard]] device_span<element_type> subspan(flat_offset offset, index64 count,
                                                  source_line where = {}) & {
    return view(where).subspan(offset, count, where);
  }
  /// A read-only view of `count` elements from `offset`.
  [[nodiscard]] device_span<const T> subspan(flat_offset offset, index64 count,
                                             source_line where = {}) const& {
    return view(where).subspan(offset, count, where);
  }
  CUDASAFE_TEMPORARY_VIEW device_span<element_type> subspan(flat_offset, index64) const&&;

  /// A view of the elements from `offset` to the end.
  [[nodiscard]] device_span<element_type> subspan(flat_offset offset, source_line where = {}) & {
    return view(where).subspan(offset, where);
  }
  /// A read-only view of the elements from `offset` to the end.
  [[nodiscard]] device_span<const T> subspan(flat_offset offset, source_line where = {}) const& {
    return view(where).subspan(offset, where);
  }
  CUDASAFE_TEMPORARY_VIEW device_span<element_type> subspan(flat_offset) const&&;

  /// A view of the first `count` elements. Throws `usage_error` if there are fewer.
  [[nodiscard]] device_span<element_type> first(index64 count, source_line where = {}) & {
    return view(where).first(count, where);
  }
  /// A read-only view of the first `count` elements.
  [[nodiscard]] device_span<const T> first(index64 count, source_line where = {}) const& {
    return view(where).first(count, where);
  }
  CUDASAFE_TEMPORARY_VIEW device_span<element_type> first(index64) const&&;

  /// A view of the last `count` elements. Throws `usage_error` if there are fewer.
  [[nodiscard]] device_span<element_type> last(index64 count, source_line where = {}) & {
    return view(where).last(count, where);
  }
  /// A read-only view of the last `count` elements.
  [[nodiscard]] device_span<const T> last(index64 count, source_line where = {}) const& {
    return view(where).last(count, where);
  }
  CUDASAFE_TEMPORARY_VIEW device_span<element_type> last(index64) const&&;

  CUDASAFE_CONVERTS_TO_VIEW(device_span, element_type);
  CUDASAFE_NO_POINTER_ARITHMETIC(buffer_base, device_span32<element_type>);

  CUDASAFE_HOST_ACCESS T& operator[](index64) const;
  CUDASAFE_HOST_ACCESS T& operator*() const;
  CUDASAFE_HOST_ACCESS T* operator->() const;
  CUDASAFE_HOST_ACCESS T* data() const;
  CUDASAFE_HOST_ACCESS T* begin() const;
  CUDASAFE_HOST_ACCESS T* end() const;

 protected:
  buffer_base() = default;
  explicit buffer_base(storage elements) noexcept : inside_(std::move(elements)) {}

  friend struct access;
  storage inside_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
