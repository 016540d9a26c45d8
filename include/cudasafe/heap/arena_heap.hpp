// A bump allocator for kernels.
#pragma once

#include <cudasafe/heap/detail/arena_allocator.hpp>
#include <cudasafe/heap/heap_ref.hpp>
#include <cudasafe/launch/launch.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// A kernel's handle to an `arena_heap`.
using arena_ref = heap_ref<detail::arena_allocator>;

/// A heap that allocates blocks of any size by advancing a pointer. Freeing a block does not make
/// its memory available again; only `reset` does.
class arena_heap : public detail::heap_base<detail::arena_allocator> {
 public:
  /// Allocates an arena on the stream's device. `bytes`, and the size of each block, are rounded up
  /// to a multiple of 16.
  ///
  /// @throws usage_error if `bytes` is negative.
  /// @throws out_of_memory if the device does not have enough memory.
  ///
  /// ```cpp
  /// cs::arena_heap arena(stream, 100 * 64);
  /// ```
  arena_heap(stream_ref stream, index64 bytes, source_line where = {})
      : heap_base(stream, rounded(bytes, where), 0, rounded(bytes, where), where) {
    allocator_.capacity = capacity_;
  }
  CUDASAFE_MOVE_ONLY(arena_heap);

  /// Makes the whole arena available again, in stream order. Blocks that are stored in a
  /// `block_shelf` are discarded. The count of failures is not cleared.
  void reset(stream_ref stream, source_line where = {}) {
    constexpr auto* own = detail::reset_arena<detail::heap_counters>;
    const detail::context_guard guard(detail::context_of(detail::handle_of(stream), where), where);
    launch({stream, where}, {blocks{1}, threads{1}},
           reinterpret_cast<void (*)(detail::heap_counters*)>(
               const_cast<void*>(detail::library_kernel<own>())),
           counters(where));
  }

 private:
  static index64 rounded(index64 bytes, source_line where) {
    return detail::round_up(detail::byte_count(bytes, 1, where), detail::block_alignment);
  }
};

template <>
struct argument_traits<arena_heap> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
