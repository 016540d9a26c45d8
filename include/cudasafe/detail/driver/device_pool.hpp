// The library's state for each device, chiefly its memory pool. CUDA's default pool is not used
// because it releases its memory at every synchronization, which makes the next allocation a
// hundred times slower.
#pragma once

#include <cstdint>
#include <cudasafe/core/error_handler.hpp>
#include <cudasafe/detail/driver/context.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class block_source;

struct device_record {
  atomic<block_source*>
      default_source;  // if set, it is asked before the pool, and is never destroyed
  atomic<cudaMemPool_t> pool;
  atomic<std::int64_t> total_bytes;
  atomic<std::int64_t> mapped_bytes;  // in buffers made under capture, which bypass the pool
  atomic<std::uint64_t> peer_bits;    // the other devices whose memory this one can access
  atomic<void*> empty_tensor;         // what tensor maps of empty tensors point to
};

struct device_records {
  static constexpr process_part part = process_part::devices;
  device_record of[max_devices];
};

inline device_record& record_of(int device) { return process_state<device_records>().of[device]; }

constexpr std::uint64_t device_bit(int device) noexcept { return std::uint64_t{1} << device; }

CUDASAFE_COLD inline void create_pool(int device, source_line where) {
  constexpr const char* operation = "creating a memory pool";
  const context_guard guard(context_on(device, where), where);
  const relaxed_capture_guard relaxed;
  device_record& record = record_of(device);
  std::size_t free = 0;
  std::size_t total = 0;
  require(cudaMemGetInfo(&free, &total), operation, where, {{"device", device}});
  record.total_bytes.store(static_cast<std::int64_t>(total));
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  cudaMemPool_t pool = nullptr;
  require(cudaMemPoolCreate(&pool, &properties), operation, where, {{"device", device}});
  std::uint64_t keep_all = INT64_MAX;
  cudaError_t status = cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all);
  // Forbid internal dependencies, or an allocation could make its stream wait for unrelated work on
  // another stream.
  int never = 0;
  if (status == cudaSuccess)
    status = cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &never);
  cudaMemPool_t other_threads = nullptr;
  if (status != cudaSuccess || !record.pool.compare_exchange(other_threads, pool))
    clear_last_error(cudaMemPoolDestroy(pool));
  require(status, operation, where, {{"device", device}});
}

inline cudaMemPool_t pool_of(int device, source_line where) {
  if (record_of(device).pool.load() == nullptr) create_pool(device, where);
  return record_of(device).pool.load();
}

CUDASAFE_COLD inline std::int64_t pool_bytes(int device, cudaMemPoolAttr which, source_line where) {
  const context_guard guard(context_on(device, where), where);
  const relaxed_capture_guard relaxed;
  std::uint64_t bytes = 0;
  require(cudaMemPoolGetAttribute(pool_of(device, where), which, &bytes), "reading pool statistics",
          where);
  return static_cast<std::int64_t>(bytes);
}

// Releases unused memory to the system, until `keep_bytes` remain reserved.
CUDASAFE_COLD inline void trim_pool(int device, std::size_t keep_bytes, source_line where) {
  const context_guard guard(context_on(device, where), where);
  const relaxed_capture_guard relaxed;
  require(cudaMemPoolTrimTo(pool_of(device, where), keep_bytes), "trimming a pool", where);
}

// Lets `peer` access the pool of `device`. Pools ignore cudaDeviceEnablePeerAccess.
CUDASAFE_COLD inline void grant_pool_access(int device, int peer, source_line where) {
  const context_guard guard(context_on(device, where), where);
  const relaxed_capture_guard relaxed;
  const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, peer},
                                 cudaMemAccessFlagsProtReadWrite};
  require(cudaMemPoolSetAccess(pool_of(device, where), &access, 1), "enabling peer access", where,
          {{"from device", peer}, {"to device", device}});
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
