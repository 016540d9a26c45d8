// The library's pool on each device. The default pool gives its memory back at every sync, which
// makes the next allocation a hundred times slower.
#pragma once

#include <cstdint>
#include <cudasafe/runtime/stream_handle.hpp>

namespace cudasafe::detail {

inline const device_record& device_with_pool(ledger& books, int device, source_line where) {
  device_record& record = books.devices[device];
  if (record.pool != nullptr) return record;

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
  const cudaError_t status =
      cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all);
  if (status != cudaSuccess) forget(cudaMemPoolDestroy(pool));
  require(status, operation, where, {{"device", device}});
  record.pool = pool;
  return record;
}

}  // namespace cudasafe::detail
