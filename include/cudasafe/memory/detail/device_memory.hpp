// Stream-ordered allocation from the device's pool.
#pragma once

#include <cudasafe/detail/lifetime/submission.hpp>
#include <cudasafe/detail/lifetime/waiting.hpp>
#include <cudasafe/memory/detail/captured_memory.hpp>
#include <cudasafe/runtime/device.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class device_memory : public memory_block {
 public:
  cudaError_t free_on(cudaStream_t stream) noexcept override {
    return cudaFreeAsync(address, stream);
  }
};

[[noreturn]] CUDASAFE_COLD inline void fail_to_allocate(int device, index64 bytes,
                                                        source_line where) {
  const index64 free = device_numbered(device).free_memory(where) +
                       pool_bytes(device, cudaMemPoolAttrReservedMemCurrent, where) -
                       pool_bytes(device, cudaMemPoolAttrUsedMemCurrent, where);
  raise(out_of_memory(message("out of device memory",
                              {{"bytes asked", bytes}, {"bytes free", free}, {"device", device}},
                              where)
                          .text()));
}

// False if memory is short for now. Under capture, a large buffer gets `*instead`, if that is
// given, and `block` stays empty.
CUDASAFE_OUTLINED inline bool try_allocate(const stream_handle& stream, device_memory& block,
                                           owner<memory_block>* instead, index64 bytes,
                                           source_line where) {
  resource_refs none;
  submission work(stream, none, work_kind::allocation, where);
  capture_record* capture = work.capture().active ? &work.join_capture() : nullptr;
  cudaMemPool_t pool = pool_of(stream.device, where);
  if (bytes > record_of(stream.device).total_bytes.load())
    fail_to_allocate(stream.device, bytes, where);
  if (capture != nullptr) {
    // Outside the graph: an allocation node would make the graph impossible to clone or embed.
    if (instead == nullptr || !worth_sharing(stream.device, bytes))
      return try_allocate(service_stream(*stream.context, where), block, nullptr, bytes, where);
    *instead = allocate_in_capture(stream, *capture, bytes, where);
    return static_cast<bool>(*instead);
  }

  const relaxed_capture_guard relaxed;
  const cudaError_t status = clear_last_error(cudaMallocFromPoolAsync(
      &block.address, static_cast<std::size_t>(bytes), pool, work.stream()));
  if (status == cudaErrorMemoryAllocation) return false;
  require(status, "allocating device memory", where, {{"bytes", bytes}, {"device", stream.device}});
  block.rule = disposal::in_stream_order;
  block.context = stream.context;
  block.bytes = bytes;
  block.place_on(stream.device);
  work.prepares(block);
  return true;
}

CUDASAFE_OUTLINED inline void allocate_into(const stream_handle& stream, device_memory& block,
                                            owner<memory_block>* instead, index64 bytes,
                                            source_line where) {
  // Other threads may take the memory that this one has waited for.
  int tries = 8;
  while (!try_allocate(stream, block, instead, bytes, where)) {
    if (tries-- == 0) fail_to_allocate(stream.device, bytes, where);
    if (!finish_pending_releases(where)) tries = 0;
  }
}

// No bytes need no block.
inline owner<memory_block> allocate_on_device(const stream_handle& stream, index64 bytes,
                                              source_line where) {
  if (bytes == 0) return require_alive(stream, where), owner<memory_block>();
  owner<device_memory> pooled = owner<device_memory>::make();
  owner<memory_block> block;
  allocate_into(stream, *pooled, &block, bytes, where);
  if (!block) block = std::move(pooled);
  return block;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
