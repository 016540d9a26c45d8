// What the library keeps for reuse, and how to give it back.
#pragma once

#include <cudasafe/memory/detail/host_memory.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// The size of a pool, in bytes.
struct pool_usage {
  index64 used;      ///< In buffers, including destroyed ones that the GPU or a graph still needs.
  index64 reserved;  ///< Taken from the system: `used`, plus what is kept for reuse.
};

/// The state of the pool behind `gpu`'s buffers.
[[nodiscard]] inline pool_usage device_pool_usage(device gpu, source_line where = {}) {
  detail::collect_everything();
  const index64 mapped = detail::record_of(gpu.id()).mapped_bytes.load();
  return {mapped + detail::pool_bytes(gpu.id(), cudaMemPoolAttrUsedMemCurrent, where),
          mapped + detail::pool_bytes(gpu.id(), cudaMemPoolAttrReservedMemCurrent, where)};
}

/// Waits for pending releases, then gives unused memory back, down to `keep_bytes` reserved.
inline void trim_device_pool(device gpu, index64 keep_bytes = 0, source_line where = {}) {
  const auto keep = static_cast<std::size_t>(detail::byte_count(keep_bytes, 1, where));
  detail::finish_pending_releases(where);
  detail::trim_pool(gpu.id(), keep, where);
}

/// The state of the cache behind pinned and managed buffers.
[[nodiscard]] inline pool_usage host_pool_usage() {
  detail::collect_everything();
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
