#pragma once

#include <cudasafe/heap/detail/malloc_allocator.hpp>
#include <cudasafe/heap/heap_ref.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// A kernel's handle to a `malloc_heap`.
using malloc_ref = heap_ref<detail::malloc_allocator>;

/// A budget in CUDA's built-in heap: blocks of any size, freed in any order, but slow.
class malloc_heap : public detail::heap_base<detail::malloc_allocator> {
 public:
  /// Lets kernels hold up to `bytes` at once, and grows the device's built-in heap to suit. That
  /// throws `usage_error` if a kernel has already used it. CUDA limits that heap's size; `usage`
  /// gives the capacity that was granted.
  malloc_heap(stream_ref stream, index64 bytes, source_line where = {})
      : heap_base(stream, detail::grow_builtin_heap(stream, bytes, where), 0, 0, where) {
    allocator_.budget = capacity_;
  }
  CUDASAFE_MOVE_ONLY(malloc_heap);
};

template <>
struct argument_traits<malloc_heap> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
