// Stream-ordered allocation from the device's pool.
#pragma once

#include <cudasafe/detail/lifetime/submission.hpp>
#include <cudasafe/detail/lifetime/waiting.hpp>
#include <cudasafe/memory/detail/captured_memory.hpp>
#include <cudasafe/runtime/device.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A memory resource of the user's.
class block_source {
 public:
  // Returns null if the library's pool should be used instead.
  virtual owner<memory_block> allocate(const stream_handle& stream, index64 bytes,
                                       source_line where) = 0;

 protected:
  ~block_source() = default;
};

class device_memory : public memory_block {
 public:
  cudaError_t free_on(cudaStream_t stream) noexcept override {
    return cudaFreeAsync(address, stream);
  }
};

[[noreturn]] CUDASAFE_COLD inline void fail_to_allocate(int device, index64 bytes,
                                                        source_line where) {
  const index64 free = device_from_id(device).free_memory(where) +
                       pool_bytes(device, cudaMemPoolAttrReservedMemCurrent, where) -
                       pool_bytes(device, cudaMemPoolAttrUsedMemCurrent, where);
  raise(out_of_memory(message("out of device memory",
                              {{"bytes asked", bytes}, {"bytes free", free}, {"device", device}},
                              where)
                          .text()));
}

// Returns false if the device is out of memory for now. Under capture, if `instead` is not null,
// the buffer may be allocated into `*instead` as mapped memory, and `block` stays empty.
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
    // Allocate outside the graph, because a graph with an allocation node cannot be cloned or
    // embedded.
    if (instead == nullptr || !temporaries_of(*capture).accepts(stream, bytes))
      return try_allocate(service_stream(*stream.context, where), block, nullptr, bytes, where);
    *instead = temporaries_of(*capture).allocate(stream, *capture, bytes, where);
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
  // Retry several times, because other threads may take the memory that this one waited for.
  int tries = 8;
  while (!try_allocate(stream, block, instead, bytes, where)) {
    if (tries-- == 0) fail_to_allocate(stream.device, bytes, where);
    if (!finish_pending_releases(where)) tries = 0;
  }
}

// The poison is written once, outside any capture, so that it adds no node to a graph.
CUDASAFE_COLD inline void poison_block(const stream_handle& stream,
                                       const owner<memory_block>& block, index64 bytes,
                                       bool holds_int32, source_line where, index64 offset = 0) {
  const bool capturing = stream_access(stream, where).capture().active;
  resource_refs used;
  used.add(block.key());
  submission work(capturing ? service_stream(*stream.context, where) : stream, used,
                  work_kind::initialization, where);
  sanitizer()->poison(work.stream(), static_cast<char*>(block->address) + offset.value(), bytes,
                      holds_int32, where);
  work.prepares(*block);
}

// For 0 bytes, it checks that the stream is still alive, and returns null or, to remember `source`,
// an empty block.
inline owner<memory_block> allocate_on_device(const stream_handle& stream, index64 bytes,
                                              source_line where, bool holds_int32 = false,
                                              block_source* source = nullptr) {
  if (bytes == 0) {
    require_alive(stream, where);
    return source != nullptr ? source->allocate(stream, 0, where) : owner<memory_block>();
  }
  if (source == nullptr) source = this_thread().memory_source;
  if (source == nullptr) source = record_of(context_of(stream, where).device).default_source.load();
  owner<memory_block> block;
  if (source != nullptr) block = source->allocate(stream, bytes, where);
  if (!block) {
    owner<device_memory> pooled = owner<device_memory>::make();
    allocate_into(stream, *pooled, &block, bytes, where);
    if (!block) block = std::move(pooled);
  }
  block->made_at = where;
  if (sanitizer() != nullptr) poison_block(stream, block, bytes, holds_int32, where);
  return block;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
