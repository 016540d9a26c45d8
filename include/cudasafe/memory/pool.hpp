// Reports and trims the memory that the library keeps for reuse.
#pragma once

#include <cudasafe/memory/detail/host_memory.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// The size of a pool, in bytes.
struct pool_usage {
  index64 used;      ///< Bytes in buffers, including destroyed ones that are still in use.
  index64 reserved;  ///< Bytes taken from the system: `used`, plus those kept for reuse.
};

/// Returns the size of the pool that device buffers on `gpu` are allocated from.
[[nodiscard]] inline pool_usage device_pool_usage(device gpu, source_line where = {}) {
  detail::collect_everything();
  const index64 mapped = detail::record_of(gpu.id()).mapped_bytes.load();
  return {mapped + detail::pool_bytes(gpu.id(), cudaMemPoolAttrUsedMemCurrent, where),
          mapped + detail::pool_bytes(gpu.id(), cudaMemPoolAttrReservedMemCurrent, where)};
}

/// Waits for pending frees, then returns unused device memory to the system until only `keep_bytes`
/// are reserved. Memory in use stays.
inline void trim_device_pool(device gpu, index64 keep_bytes = 0, source_line where = {}) {
  const auto keep = static_cast<std::size_t>(detail::byte_count(keep_bytes, 1, where));
  detail::finish_pending_releases(where);
  detail::trim_pool(gpu.id(), keep, where);
}

/// Makes the pool on `gpu` return memory to the system, at each synchronization, while it has more
/// than `bytes` reserved. By default it keeps everything, which makes allocation much faster.
inline void set_release_threshold(device gpu, index64 bytes, source_line where = {}) {
  detail::expect(bytes >= 0, "a release threshold cannot be negative", {"bytes", bytes}, {}, where);
  auto threshold = static_cast<std::uint64_t>(bytes);
  const detail::context_guard guard(detail::context_on(gpu.id(), where), where);
  const detail::relaxed_capture_guard relaxed;
  detail::require(cudaMemPoolSetAttribute(detail::pool_of(gpu.id(), where),
                                          cudaMemPoolAttrReleaseThreshold, &threshold),
                  "setting a pool's release threshold", where);
}

/// Returns the release threshold of the pool on `gpu`. The default is the largest `index64`.
[[nodiscard]] inline index64 release_threshold(device gpu, source_line where = {}) {
  return detail::pool_bytes(gpu.id(), cudaMemPoolAttrReleaseThreshold, where);
}

/// Returns the pool on `gpu`, so that another library can allocate from it too. Do not destroy it.
[[nodiscard]] inline cudaMemPool_t native_pool(device gpu, source_line where = {}) {
  return detail::pool_of(gpu.id(), where);
}

/// Returns the size of the cache that pinned and managed buffers are allocated from.
[[nodiscard]] inline pool_usage host_pool_usage() {
  detail::collect_everything();
  const detail::host_cache::totals sizes = detail::process_state<detail::host_cache>().sizes();
  return {sizes.used, sizes.used + sizes.cached};
}

/// Waits for pending frees, then frees the cached pinned and managed memory. Freeing such memory
/// synchronizes with the GPU.
inline void trim_host_pool(source_line where = {}) {
  detail::finish_pending_releases(where);
  detail::process_state<detail::host_cache>().flush(where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
