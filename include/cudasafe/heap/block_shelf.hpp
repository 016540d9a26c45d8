// An array of slots in which one kernel stores heap allocations for a later kernel.
#pragma once

#include <cudasafe/core/grid_indices.hpp>
#include <cudasafe/heap/heap_ref.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// A slot is empty if `count_plus_one` is 0, so zeroed memory is an empty shelf.
struct shelf_slot {
  void* block;
  counter count_plus_one;
  counter generation;  // The heap's generation when the block was stored.
};

}  // namespace detail

/// A kernel's handle to a `block_shelf`. Only one thread at a time may use a given slot.
template <element T, heap_handle Heap>
class shelf_ref {
  using allocator_type = detail::allocator_of<Heap>::type;

 public:
  /// A handle with no slots.
  shelf_ref() = default;

  /// The number of slots.
  [[nodiscard]] CUDASAFE_HOST_DEVICE index64 size() const noexcept { return inside_.size; }

  /// Moves `block` into `slot`, and frees the block that was there. Storing a failed allocation
  /// leaves the slot empty.
  ///
  /// @pre `slot` is less than `size()`, and `block` comes from the shelf's heap. Checked builds
  ///   trap if not.
  ///
  /// ```cpp
  /// shelf.put(place, std::move(block));
  /// ```
  __device__ void put(index64 slot, allocation<T, Heap>&& block) const {
    const allocation<T, Heap> former = take(slot);
    auto& moved = detail::access::inside(block);
    detail::expect(moved.allocator.counters == inside_.allocator.counters,
                   "the block is from another heap than the shelf's", {"place", slot},
                   {"places", size()});
    inside_.slots[slot.value()] = {moved.data, static_cast<detail::counter>(moved.count + 1),
                                   inside_.allocator.counters->generation};
    moved.count = -1;
  }

  /// Removes the block from `slot`, and returns it. The result is a failed allocation if the slot
  /// was empty, or if the arena has been reset since the block was stored.
  __device__ allocation<T, Heap> take(index64 slot) const {
    detail::expect_subscript(slot, size());
    detail::shelf_slot& stored = inside_.slots[slot.value()];
    // The atomic exchange ensures that even racing threads cannot both get the block.
    const auto count =
        static_cast<std::int64_t>(atomicExch(&stored.count_plus_one, detail::counter{0})) - 1;
    const bool current = stored.generation == inside_.allocator.counters->generation;
    return detail::access::make<allocation<T, Heap>>(
        inside_.allocator, static_cast<T*>(stored.block), current ? count : -1);
  }

 private:
  friend struct detail::access;

  CUDASAFE_HOST_DEVICE shelf_ref(const allocator_type& allocator, detail::shelf_slot* slots,
                                 index64 size, detail::token key) noexcept
      : inside_{allocator, slots, size, key} {}

  struct {
    allocator_type allocator{};
    detail::shelf_slot* slots = nullptr;
    index64 size;
    detail::token key;
  } inside_;
};

template <element T, heap_handle Heap>
struct argument_traits<shelf_ref<T, Heap>> : detail::tracked_view {};

namespace detail {

// Each allocation's destructor frees its block.
template <element T, heap_handle Heap>
static __global__ void clear_shelf(shelf_ref<T, Heap> shelf) {
  for (const index64 slot : grid_stride(shelf.size())) const auto freed = shelf.take(slot);
}

// The slots' memory. Just before it is freed, a kernel on the same stream returns the remaining
// blocks to their heap.
template <element T, heap_handle Heap>
class shelf_memory final : public device_memory {
 public:
  cudaError_t free_on(cudaStream_t stream) noexcept override {
    if (shelf.size() > 0) {
      void* arguments[] = {&shelf};
      const cudaError_t status =
          launch_library_kernel(stream, kernel, fill_blocks(shelf.size()), fill_threads, arguments,
                                "the cleanup kernel of a block_shelf created", created_at);
      if (status != cudaSuccess) return status;
    }
    return device_memory::free_on(stream);
  }

  const void* kernel = library_kernel<clear_shelf<T, Heap>>();
  shelf_ref<T, Heap> shelf;
  source_line created_at = nowhere();  // A destructor has no call site to report.
};

}  // namespace detail

/// Owns an array of slots, in which kernels store allocations from one heap for later kernels. It
/// keeps the heap alive, and frees the remaining blocks when it is destroyed.
template <element T, heap_handle Heap>
class block_shelf {
 public:
  /// The type of the handle that kernels take.
  using view_type = shelf_ref<T, Heap>;

  /// Creates `count` empty slots for blocks of `heap`.
  ///
  /// @throws usage_error if `count` is negative, if the heap has been destroyed, or if the stream's
  ///   device cannot access it.
  /// @throws out_of_memory if the device does not have enough memory.
  ///
  /// ```cpp
  /// cs::block_shelf<unsigned, cs::arena_ref> shelf(stream, arena, 100);
  /// ```
  block_shelf(stream_ref stream, Heap heap, index64 count, source_line where = {}) {
    using memory = detail::shelf_memory<T, Heap>;
    const index64 bytes = max(detail::byte_count(count, sizeof(detail::shelf_slot), where), 1);
    const detail::context_guard guard(detail::context_of(detail::handle_of(stream), where), where);
    detail::owner<memory> block = detail::owner<memory>::make();
    // Load the cleanup kernel now, because lazy loading can wait for the GPU and the destructor
    // must not wait.
    cudaFuncAttributes unused{};
    detail::require(cudaFuncGetAttributes(&unused, block->kernel), "loading a kernel", where);

    detail::resource_refs used;
    detail::view_collector{used}(heap);
    used.give_to(*block, stream.device(where).id(), where);
    detail::allocate_into(detail::handle_of(stream), *block, nullptr, bytes, where);
    detail::fill_new_storage(detail::handle_of(stream), *block,
                             {block->address, bytes, 1, block.key()}, std::byte{}, where);
    block->shelf = detail::access::make<view_type>(detail::access::inside(heap).allocator,
                                                   static_cast<detail::shelf_slot*>(block->address),
                                                   count, block.key());
    block->created_at = where;
    memory_ = std::move(block);
  }
  CUDASAFE_MOVE_ONLY(block_shelf);

  /// The handle that kernels take.
  [[nodiscard]] view_type view(source_line where = {}) & {
    return memory_.checked("block_shelf", where).shelf;
  }
  CUDASAFE_TEMPORARY_VIEW view_type view() &&;

  /// Converts to the handle that kernels take.
  operator view_type() & { return view(detail::nowhere()); }

 private:
  detail::owner<detail::shelf_memory<T, Heap>> memory_;
};

template <element T, heap_handle Heap>
struct argument_traits<block_shelf<T, Heap>> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
