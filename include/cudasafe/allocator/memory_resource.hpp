// Lets buffers come from the user's allocator, so that a program needs only one pool.
#pragma once

#include <cudasafe/allocator/detail/resource_source.hpp>
#include <cudasafe/memory/device_buffer.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// A source of device memory, for one `device_buffer` or as the default. Copies refer to the same
/// source, which lives until they and all its buffers have gone. The buffers have the usual
/// lifetime rules.
///
/// ```cpp
/// const cs::memory_resource shared(pool);
/// // ...
/// cs::device_buffer<float> staged(stream, chunk, shared);
/// ```
class memory_resource {
 public:
  /// Stands for the device's default.
  memory_resource() = default;

  /// Allocates from a pool, which may be destroyed once no more buffers will be made from it.
  /// @throws usage_error if `pool` is null.
  explicit memory_resource(cudaMemPool_t pool, source_line where = {})
      : memory_resource(detail::pool_resource{pool}, where) {
    if (pool == nullptr) detail::fail("the memory resource is null", {}, where);
  }

  /// Allocates from an object, or from what a smart or raw pointer points to. It must be safe to
  /// call from any thread, and must have one of these interfaces:
  ///
  /// - `allocate(stream, bytes, alignment)` and `deallocate(stream, pointer, bytes, alignment)`, or
  ///   `allocate_async` and `deallocate_async` with the stream last, as in CCCL and RMM. The second
  ///   stream may differ from the first, and is ordered after every use of the memory.
  /// - `allocate_owned(stream, bytes)`, which returns a smart pointer, for an allocator that reuses
  ///   a block only on the stream that it was allocated for, as PyTorch's does.
  ///
  /// @pre What a raw pointer points to outlives the release of every buffer.
  /// @throws usage_error if a pointer is null.
  template <detail::resource_or_pointer Resource>
  explicit memory_resource(Resource resource, source_line where = {}) {
    static_assert(!detail::narrowing_resource<Resource>,
                  "cudasafe: a memory resource must take its sizes in 64 bits, or a large buffer "
                  "would get a small block; use std::size_t");
    if constexpr (!detail::resource_object<Resource>) {
      if (resource == nullptr) detail::fail("the memory resource is null", {}, where);
    }
    inside_ = std::make_shared<detail::resource_source<Resource>>(std::move(resource));
  }

 private:
  friend struct detail::access;
  std::shared_ptr<detail::block_source> inside_;
};

/// Makes all later device memory on `gpu` come from `resource`, including the library's own
/// temporaries, and returns the previous default. With `{}`, it comes from the library's pool
/// again.
inline memory_resource set_default_memory_resource(device gpu, const memory_resource& resource) {
  memory_resource previous;
  detail::access::inside(previous) =
      detail::default_source::of(gpu.id()).exchange(detail::access::inside(resource));
  return previous;
}

}  // namespace cudasafe::inline CUDASAFE_ABI
