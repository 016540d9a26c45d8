// Keeps blocks from one kernel for a later one.
#pragma once

#include <cudasafe/core/grid_indices.hpp>
#include <cudasafe/heap/heap_ref.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// All zero when empty.
struct shelf_place {
  void* block;
  counter count_plus_one;
  counter generation;
};

}  // namespace detail

/// A kernel's handle to a `block_shelf`. In one kernel, each place is for one thread at a time.
template <element T, heap_handle Heap>
class shelf_ref {
  using source_type = detail::source_of<Heap>::type;

 public:
  /// No places.
  shelf_ref() = default;

  /// The number of places.
  [[nodiscard]] CUDASAFE_HOST_DEVICE index64 size() const noexcept { return inside_.size; }

  /// Moves `block` to `place`, and frees what was there. A failed allocation leaves it empty.
  __device__ void put(index64 place, allocation<T, Heap>&& block) const {
    const allocation<T, Heap> former = take(place);
    auto& moved = detail::access::inside(block);
    detail::expect(moved.source.counters == inside_.source.counters,
                   "the block is from another heap than the shelf's", {"place", place},
                   {"places", size()});
    inside_.places[place.value()] = {moved.data, static_cast<detail::counter>(moved.count + 1),
                                     inside_.source.counters->generation};
    moved.count = -1;
  }

  /// Empties `place`, and returns its block: a failure if there was none, or if the arena has been
  /// reset since.
  __device__ allocation<T, Heap> take(index64 place) const {
    detail::expect_subscript(place, size());
    detail::shelf_place& stored = inside_.places[place.value()];
    // An exchange, so that even racing threads cannot both get the block.
    const auto count =
        static_cast<std::int64_t>(atomicExch(&stored.count_plus_one, detail::counter{0})) - 1;
    const bool current = stored.generation == inside_.source.counters->generation;
    return detail::access::make<allocation<T, Heap>>(inside_.source, static_cast<T*>(stored.block),
                                                     current ? count : -1);
  }

 private:
  friend struct detail::access;

  CUDASAFE_HOST_DEVICE shelf_ref(const source_type& source, detail::shelf_place* places,
                                 index64 size, detail::token key) noexcept
      : inside_{source, places, size, key} {}

  struct {
    source_type source{};
    detail::shelf_place* places = nullptr;
    index64 size;
    detail::token key;
  } inside_;
};

template <element T, heap_handle Heap>
struct argument_traits<shelf_ref<T, Heap>> : detail::tracked_view {};

namespace detail {

template <element T, heap_handle Heap>
static __global__ void clear_shelf(shelf_ref<T, Heap> shelf) {
  for (const index64 place : grid_stride(shelf.size())) const auto freed = shelf.take(place);
}

// Gives the blocks back to their heap, in stream order, just before its own memory goes.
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

/// Owns numbered places where kernels can leave blocks of one heap for later kernels. It keeps the
/// heap alive, and frees the blocks that are left when it goes.
template <element T, heap_handle Heap>
class block_shelf {
 public:
  using view_type = shelf_ref<T, Heap>;

  /// `count` empty places for blocks of `heap`.
  block_shelf(stream_ref stream, Heap heap, index64 count, source_line where = {}) {
    using memory = detail::shelf_memory<T, Heap>;
    const index64 bytes = max(detail::byte_count(count, sizeof(detail::shelf_place), where), 1);
    const detail::context_guard guard(detail::context_of(detail::handle_of(stream), where), where);
    detail::owner<memory> block = detail::owner<memory>::make();
    // Loading a kernel can wait for the GPU, which the destructor must not do.
    cudaFuncAttributes unused{};
    detail::require(cudaFuncGetAttributes(&unused, block->kernel), "loading a kernel", where);

    detail::resource_refs held;
    detail::view_collector{held}(heap);
    held.give_to(*block, stream.device(where).id(), where);
    detail::allocate_into(detail::handle_of(stream), *block, nullptr, bytes, where);
    detail::fill_fresh(detail::handle_of(stream), *block, {block->address, bytes, 1, block.key()},
                       std::byte{}, where);
    block->shelf = detail::access::make<view_type>(
        detail::access::inside(heap).source, static_cast<detail::shelf_place*>(block->address),
        count, block.key());
    block->created_at = where;
    memory_ = std::move(block);
  }
  CUDASAFE_MOVE_ONLY(block_shelf);

  /// The handle for kernels.
  [[nodiscard]] view_type view(source_line where = {}) & {
    return memory_.checked("block_shelf", where).shelf;
  }
  CUDASAFE_TEMPORARY_VIEW view_type view() &&;

  /// Converts to its handle.
  operator view_type() & { return view(detail::nowhere()); }

 private:
  detail::owner<detail::shelf_memory<T, Heap>> memory_;
};

template <element T, heap_handle Heap>
struct argument_traits<block_shelf<T, Heap>> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
