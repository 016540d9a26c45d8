// PyTorch's caching allocator, as a memory resource.
#pragma once

#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include <cudasafe/allocator/memory_resource.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

struct torch_caching_allocator {
  static auto allocate_owned(cudaStream_t stream, std::size_t bytes) {
    namespace cache = c10::cuda::CUDACachingAllocator;
    // PyTorch keeps blocks by their stream's handle, and its default stream's is null.
    return std::unique_ptr<void, void (*)(void*)>(
        cache::raw_alloc_with_stream(bytes, stream == cudaStreamLegacy ? nullptr : stream),
        cache::raw_delete);
  }
};

}  // namespace detail

/// Returns PyTorch's allocator. A buffer from it goes back to PyTorch as soon as it is destroyed,
/// unless another stream than the one that allocated it is still using it.
[[nodiscard]] inline memory_resource torch_allocator() {
  at::globalContext().lazyInitDevice(c10::kCUDA);
  return memory_resource(detail::torch_caching_allocator{});
}

}  // namespace cudasafe::inline CUDASAFE_ABI
