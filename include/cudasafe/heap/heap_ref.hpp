// The handle that kernels allocate through, and the host interface that all heaps share.
#pragma once

#include <cudasafe/heap/allocation.hpp>
#include <cudasafe/memory/fill.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// A snapshot of a heap's counters.
struct heap_usage {
  index64 failures;       ///< The number of allocations that have failed.
  index64 blocks_in_use;  ///< The number of live blocks, including those in a `block_shelf`.
  index64 capacity;       ///< The size of the heap, in bytes.
};

/// A kernel's handle to a heap. Declare the parameter as `malloc_ref`, `arena_ref` or `pool_ref`,
/// and pass the heap itself to `launch`.
template <detail::heap_allocator Allocator>
class heap_ref {
 public:
  template <bool Sized = false>
  CUDASAFE_HOST_DEVICE heap_ref() {
    static_assert(Sized,
                  "cudasafe: a kernel allocates only from a heap that the host sized; make one on "
                  "the host, and pass it as an argument");
  }

  /// Allocates `count` uninitialized elements. The result is a failure if the heap is full, or if
  /// `count` is negative or too large. A count of 0 succeeds, with an empty span.
  ///
  /// @pre `T` is trivially destructible, and aligned to at most 16 bytes. Other types do not
  ///   compile.
  ///
  /// ```cpp
  /// const auto first = heap.allocate<int4>(128);
  /// ```
  template <element T>
  __device__ allocation<T, heap_ref> allocate(index64 count) const {
    static_assert(alignof(T) <= detail::block_alignment,
                  "cudasafe: heap blocks are aligned to 16 bytes");
    static_assert(std::is_trivially_destructible_v<T>,
                  "cudasafe: a heap block runs no destructors");
    const Allocator& allocator = inside_.allocator;
    void* block = nullptr;
    if (count > 0 && count <= allocator.largest_block() / std::int64_t{sizeof(T)})
      block = allocator.allocate(count * sizeof(T));
    const bool failed = block == nullptr && count != 0;
    if (failed) atomicAdd(&allocator.counters->failures, detail::counter{1});
    return detail::access::make<allocation<T, heap_ref>>(allocator, static_cast<T*>(block),
                                                         failed ? -1 : count.value());
  }

 private:
  friend struct detail::access;

  CUDASAFE_HOST_DEVICE heap_ref(const Allocator& allocator, detail::token key) noexcept
      : inside_{allocator, key} {}

  struct {
    Allocator allocator;
    detail::token key;
  } inside_;
};

template <detail::heap_allocator Allocator>
struct argument_traits<heap_ref<Allocator>> : detail::tracked_view {};

namespace detail {

// The common base of `malloc_heap`, `arena_heap` and `pool_heap`.
template <heap_allocator Allocator>
class heap_base {
 public:
  /// The type of the handle that kernels take.
  using view_type = heap_ref<Allocator>;

  /// The handle that kernels allocate through.
  [[nodiscard]] view_type view(source_line where = {}) & {
    memory_.require_not_moved_from(where);
    return access::make<view_type>(allocator_, memory_.block().key());
  }
  CUDASAFE_TEMPORARY_VIEW view_type view() &&;

  /// Converts to the handle that kernels allocate through.
  operator view_type() & { return view(nowhere()); }

  /// Synchronizes the stream, and returns the heap's counters.
  ///
  /// @throws usage_error if the stream is capturing, or if the heap has been moved from.
  ///
  /// ```cpp
  /// const cs::heap_usage usage = heap.usage(stream);
  /// ```
  [[nodiscard]] heap_usage usage(stream_ref stream, source_line where = {}) const {
    heap_counters now{};
    copy_bytes(handle_of(stream), endpoint_of(counters(where)), {&now, 1, sizeof now, {}, true},
               where);
    return {now.failures, Allocator::blocks_in_use(now), capacity_};
  }
  CUDASAFE_REFUSE(
      "a capture only records work, so there is nothing to read back yet; read the usage after the "
      "launch")
  heap_usage usage(const recorder&) const;

 protected:
  // Makes one allocation: the counters, then `zeroed` bytes, then `rest` bytes. The first two parts
  // are set to zero.
  heap_base(stream_ref stream, index64 capacity, index64 zeroed, index64 rest, source_line where)
      : memory_(device_storage<std::byte>(handle_of(stream), sizeof(heap_counters) + zeroed + rest,
                                          where)),
        capacity_(capacity) {
    const device_span<std::byte> start =
        memory_.span<std::byte>(where).subspan(index64{0}, sizeof(heap_counters) + zeroed);
    fill_new_storage(handle_of(stream), *memory_.block(), endpoint_of(start), std::byte{}, where);
    allocator_.counters = static_cast<heap_counters*>(memory_.block()->address);
  }

  [[nodiscard]] device_span<heap_counters> counters(source_line where) const {
    memory_.require_not_moved_from(where);
    return make_span(allocator_.counters, 1, memory_.block().key());
  }

  storage memory_;
  index64 capacity_;
  Allocator allocator_{};
};

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
