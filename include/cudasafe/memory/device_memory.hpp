// Stream-ordered allocation from the device's pool.
#pragma once

#include <cudasafe/runtime/device_pool.hpp>
#include <cudasafe/runtime/owner.hpp>
#include <cudasafe/runtime/submission.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Any block of elements.
class memory_block : public resource {
 public:
  using resource::resource;
  void* address = nullptr;
};

class device_memory : public memory_block {
 public:
  cudaError_t free_on(cudaStream_t stream) noexcept override {
    return cudaFreeAsync(address, stream);
  }
};

inline std::int64_t pool_bytes(cudaMemPool_t pool, cudaMemPoolAttr which, source_line where) {
  const spare_captures relaxed;
  std::uint64_t bytes = 0;
  require(cudaMemPoolGetAttribute(pool, which, &bytes), "reading pool statistics", where);
  return static_cast<std::int64_t>(bytes);
}

inline cudaMemPool_t pool_of(int device, source_line where) {
  const ledger_lock books;
  return device_with_pool(*books, device, where).pool;
}

[[noreturn]] CUDASAFE_COLD inline void fail_to_allocate(int device, index64 bytes,
                                                        source_line where) {
  cudaMemPool_t pool = pool_of(device, where);
  const index64 free = device_numbered(device).free_memory(where) +
                       pool_bytes(pool, cudaMemPoolAttrReservedMemCurrent, where) -
                       pool_bytes(pool, cudaMemPoolAttrUsedMemCurrent, where);
  raise(out_of_memory(message("out of device memory",
                              {{"bytes asked", bytes}, {"bytes free", free}, {"device", device}},
                              where)
                          .text()));
}

// False if memory is short for now.
inline bool try_allocate(const stream_handle& stream, device_memory& block, index64 bytes,
                         source_line where) {
  holds none;
  submission work(stream, none, work_kind::other, where);
  if (work.capture().active) {
    // Outside the graph: an allocation node would make the graph impossible to clone or embed.
    stream_handle service;
    if (const ledger_lock books; true) service = service_stream(*books, stream.device, where);
    return try_allocate(service, block, bytes, where);
  }

  cudaMemPool_t pool = nullptr;
  if (const ledger_lock books; true) {
    const device_record& record = device_with_pool(*books, stream.device, where);
    if (bytes <= record.total_bytes) pool = record.pool;
    books->collect_some({work.line(), work.stream()});
  }
  if (pool == nullptr) fail_to_allocate(stream.device, bytes, where);

  const spare_captures relaxed;
  const cudaError_t status = forget(cudaMallocFromPoolAsync(
      &block.address, static_cast<std::size_t>(bytes), pool, work.stream()));
  if (status == cudaErrorMemoryAllocation) return false;
  require(status, "allocating device memory", where, {{"bytes", bytes}, {"device", stream.device}});
  block.rule = disposal::in_stream_order;
  block.place_on(stream.device);
  work.prepares(block);
  return true;
}

inline void allocate_into(const stream_handle& stream, device_memory& block, index64 bytes,
                          source_line where) {
  if (try_allocate(stream, block, bytes, where)) return;
  finish_pending_releases(where);
  if (!try_allocate(stream, block, bytes, where)) fail_to_allocate(stream.device, bytes, where);
}

// No bytes need no block.
inline owner<memory_block> allocate_on_device(const stream_handle& stream, index64 bytes,
                                              source_line where) {
  if (bytes == 0) {
    const ledger_lock books;
    require_alive(stream, where);
    return {};
  }
  owner<device_memory> block = owner<device_memory>::make();
  allocate_into(stream, *block, bytes, where);
  return block;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
