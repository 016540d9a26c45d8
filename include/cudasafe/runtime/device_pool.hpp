// The library's pool on each device. The default pool gives its memory back at every sync, which
// makes the next allocation a hundred times slower.
#pragma once

#include <cstdint>
#include <cudasafe/runtime/stream_handle.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

CUDASAFE_COLD inline void create_pool(ledger& books, int device, source_line where) {
  device_record& record = books.devices[device];

  constexpr const char* operation = "creating a memory pool";
  const spare_captures relaxed;
  service_stream(books, device, where);
  record.total_bytes = device_numbered(device).total_memory(where);
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  cudaMemPool_t pool = nullptr;
  require(cudaMemPoolCreate(&pool, &properties), operation, where, {{"device", device}});
  std::uint64_t keep_all = UINT64_MAX;
  cudaError_t status = cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all);
  // Or an allocation could make its stream wait for unrelated work on another.
  int never = 0;
  if (status == cudaSuccess)
    status = cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &never);
  if (status != cudaSuccess) forget(cudaMemPoolDestroy(pool));
  require(status, operation, where, {{"device", device}});
  record.pool = pool;
}

inline const device_record& device_with_pool(ledger& books, int device, source_line where) {
  if (books.devices[device].pool == nullptr) create_pool(books, device, where);
  return books.devices[device];
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
