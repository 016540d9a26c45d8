// A pool of fixed-size blocks for kernels.
#pragma once

#include <cudasafe/heap/detail/pool_allocator.hpp>
#include <cudasafe/heap/heap_ref.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// A kernel's handle to a `pool_heap`.
using pool_ref = heap_ref<detail::pool_allocator>;

/// A heap of blocks of one size, which any number of threads can allocate and free concurrently.
class pool_heap : public detail::heap_base<detail::pool_allocator> {
 public:
  /// Allocates a pool of `count` blocks on the stream's device. `block_bytes` is rounded up to a
  /// multiple of 16, and a kernel's request for more than that fails.
  ///
  /// @pre `count` is from 0 to 2^31 - 1, and `block_bytes` is positive.
  /// @throws usage_error if that does not hold, or if the total size overflows.
  /// @throws out_of_memory if the device does not have enough memory.
  ///
  /// ```cpp
  /// cs::pool_heap pool(stream, 1000, 16);
  /// ```
  pool_heap(stream_ref stream, index64 count, index64 block_bytes, source_line where = {})
      : pool_heap(stream, measure(count, block_bytes, where), where) {}
  CUDASAFE_MOVE_ONLY(pool_heap);

 private:
  struct sizes {
    index64 count;
    index64 block;
    index64 bitmap;
  };

  static sizes measure(index64 count, index64 block_bytes, source_line where) {
    if (block_bytes <= 0 || count < 0 || count > INT32_MAX) {
      detail::fail("a pool has 0 to 2^31 - 1 blocks, of a positive size",
                   {{"blocks", count}, {"block bytes", block_bytes}}, where);
    }
    const index64 block =
        detail::round_up(detail::byte_count(block_bytes, 1, where), detail::block_alignment);
    detail::byte_count(count, block, where);
    return {count, block, detail::round_up(ceil_div(count, 8), alignof(detail::heap_counters))};
  }

  pool_heap(stream_ref stream, sizes size, source_line where)
      : heap_base(stream, size.count * size.block, size.bitmap, size.count * size.block, where) {
    allocator_.blocks = reinterpret_cast<std::byte*>(allocator_.counters + 1) + size.bitmap.value();
    allocator_.block_bytes = size.block;
    allocator_.count = narrow<std::uint32_t>(size.count);
  }
};

template <>
struct argument_traits<pool_heap> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
