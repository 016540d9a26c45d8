// What the library keeps for reuse, and how to give it back.
#pragma once

#include <cudasafe/memory/host_memory.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// The size of a pool, in bytes.
struct pool_usage {
  index64 used;      ///< In buffers, including destroyed ones that the GPU or a graph still needs.
  index64 reserved;  ///< Taken from the system: `used`, plus what is kept for reuse.
};

/// The state of the pool behind `gpu`'s buffers.
[[nodiscard]] inline pool_usage device_pool_usage(device gpu, source_line where = {}) {
  detail::collect();
  cudaMemPool_t pool = detail::pool_of(gpu.id(), where);
  return {detail::pool_bytes(pool, cudaMemPoolAttrUsedMemCurrent, where),
          detail::pool_bytes(pool, cudaMemPoolAttrReservedMemCurrent, where)};
}

/// Waits for pending releases, then gives unused memory back, down to `keep_bytes` reserved.
inline void trim_device_pool(device gpu, index64 keep_bytes = 0, source_line where = {}) {
  const auto keep = static_cast<std::size_t>(detail::byte_count(keep_bytes, 1, where));
  detail::finish_pending_releases(where);
  const detail::spare_captures relaxed;
  detail::require(cudaMemPoolTrimTo(detail::pool_of(gpu.id(), where), keep), "trimming a pool",
                  where);
}

/// The state of the cache behind pinned and managed buffers.
[[nodiscard]] inline pool_usage host_pool_usage() {
  detail::collect();
  const detail::host_cache::totals sizes = detail::process_state<detail::host_cache>().sizes();
  return {sizes.used, sizes.used + sizes.cached};
}

/// Waits for pending releases, then frees cached pinned and managed memory, which waits for the
/// GPU.
inline void trim_host_pool(source_line where = {}) {
  detail::finish_pending_releases(where);
  detail::process_state<detail::host_cache>().flush(where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
