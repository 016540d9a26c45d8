// Checks and classifies pointers to memory that other code allocated.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cudasafe/memory/detail/device_memory.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct foreign_location {
  int device = -1;               // -1 for managed memory, or if the device is unknown
  cudaMemPool_t pool = nullptr;  // looked up only where there are several devices
};

// Memory that other code allocated. A memory pool has its own list of the devices that can access
// it, and ignores peer access, so the pool must be queried.
class foreign_memory : public memory_block {
 public:
  foreign_memory(disposal how, foreign_location at) noexcept : memory_block(how) {
    is_foreign = true;
    place(at);
  }

  void place(foreign_location at) noexcept {
    pool_ = at.pool;
    if (at.device >= 0) place_on(at.device);
    if (pool_ != nullptr) std::swap(custom_access_bits, device_bits);
  }

  CUDASAFE_COLD bool reachable_from(int peer, source_line where) override {
    cudaMemAccessFlags access = cudaMemAccessFlagsProtReadWrite;
    cudaMemLocation location{cudaMemLocationTypeDevice, peer};
    if (pool_ != nullptr)
      require(cudaMemPoolGetAccess(&access, pool_, &location), "asking about peer access", where);
    return access != cudaMemAccessFlagsProtNone;
  }

 private:
  cudaMemPool_t pool_ = nullptr;
};

// Whether the range belongs to a graph's allocation node. CUDA's pointer queries do not recognize
// such memory until the graph has run, but a memset node accepts it. The only other unregistered
// addresses that a memset node accepts, on some systems, are those that the host can read. They are
// ruled out first with access(2), which fails with EFAULT for an unreadable address.
CUDASAFE_COLD inline bool is_graph_allocation(const void* first, index64 bytes, source_line where) {
  const int callers_errno = errno;
  const bool unreadable = ::access(static_cast<const char*>(first), F_OK) != 0 && errno == EFAULT;
  errno = callers_errno;
  if (first == nullptr || !unreadable) return false;
  const context_guard guard(any_context(where), where);
  const relaxed_capture_guard relaxed;
  cudaGraph_t trial = nullptr;
  require(cudaGraphCreate(&trial, 0), "examining a pointer", where);
  cudaGraphNode_t node = nullptr;
  const cudaMemsetParams set{const_cast<void*>(first), 0, 0, 1, static_cast<std::size_t>(bytes), 1};
  const cudaError_t status =
      clear_last_error(cudaGraphAddMemsetNode(&node, trial, nullptr, 0, &set));
  require(cudaGraphDestroy(trial), "examining a pointer", where);
  return status == cudaSuccess;
}

CUDASAFE_COLD inline cudaMemPool_t pool_behind(const void* pointer, source_line where) {
  constexpr int mempool_handle = 17;  // CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE
  static auto* const attribute =
      driver_function<cudaError_t(void*, int, const void*)>("cuPointerGetAttribute", where);
  cudaMemPool_t pool = nullptr;
  const cudaError_t status = attribute(static_cast<void*>(&pool), mempool_handle, pointer);
  return status == cudaSuccess ? pool : nullptr;
}

inline void require_aligned(const void* first, index64 alignment, source_line where) {
  if (const index64 excess = index64{word_of(first)} % alignment; excess != 0) {
    fail("the pointer is misaligned for its type",
         {{"bytes past alignment", excess}, {"alignment", alignment}}, where);
  }
}

// Throws unless the range is aligned, and starts and ends in device or managed memory.
CUDASAFE_OUTLINED inline foreign_location locate_foreign(const void* first, index64 bytes,
                                                         index64 alignment, source_line where) {
  require_aligned(first, alignment, where);
  cudaPointerAttributes start{};
  cudaPointerAttributes end{};
  require(cudaPointerGetAttributes(&start, first), "examining a pointer", where);
  if (start.type == cudaMemoryTypeUnregistered && is_graph_allocation(first, bytes, where))
    return {};
  if (start.type != cudaMemoryTypeDevice && start.type != cudaMemoryTypeManaged) {
    fail("the pointer is not device memory; upload host data with to_device",
         {{"memory", start.type == cudaMemoryTypeHost ? "pinned" : "unknown to CUDA"},
          start.type == cudaMemoryTypeHost ? fact{"to view it, use", "borrow_pinned"} : fact{}},
         where);
  }
  require(cudaPointerGetAttributes(&end, static_cast<const char*>(first) + (bytes - 1).value()),
          "examining a pointer", where);
  if (end.type != start.type || end.device != start.device) {
    fail("the range runs past the end of its device memory", {{"bytes", bytes}}, where);
  }
  if (start.type == cudaMemoryTypeManaged) return {};
  return {start.device, device::count(where) > 1 ? pool_behind(first, where) : nullptr};
}

// Returns a token that never becomes stale, and only records which device and pool hold the memory.
CUDASAFE_OUTLINED inline token foreign_token(foreign_location at) {
  const std::uint64_t place =
      word_of(at.pool) * (max_devices + 1) + static_cast<std::uint64_t>(at.device + 1);
  return shared_token(place, [&] { return new foreign_memory(disposal::at_once, at); });
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
