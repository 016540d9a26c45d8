// A budget for kernels that allocate from CUDA's built-in `malloc` heap.
#pragma once

#include <cudasafe/heap/detail/malloc_allocator.hpp>
#include <cudasafe/heap/heap_ref.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// A kernel's handle to a `malloc_heap`.
using malloc_ref = heap_ref<detail::malloc_allocator>;

/// A budget in CUDA's built-in `malloc` heap. Blocks may have any size and be freed in any order,
/// but allocation is slow.
class malloc_heap : public detail::heap_base<detail::malloc_allocator> {
 public:
  /// Lets kernels have up to `bytes` allocated at once, and grows the device's built-in heap if
  /// needed. CUDA caps that heap's size, so `usage` reports the capacity that was granted.
  ///
  /// @pre If the built-in heap must grow, no kernel has used it yet. Create the largest heap first.
  /// @throws usage_error if a kernel has, or if `bytes` is negative.
  /// @throws out_of_memory if the device does not have enough memory.
  ///
  /// ```cpp
  /// cs::malloc_heap heap(stream, heap_bytes);
  /// ```
  malloc_heap(stream_ref stream, index64 bytes, source_line where = {})
      : heap_base(stream, detail::grow_builtin_heap(stream, bytes, where), 0, 0, where) {
    allocator_.budget = capacity_;
  }
  CUDASAFE_MOVE_ONLY(malloc_heap);
};

template <>
struct argument_traits<malloc_heap> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
