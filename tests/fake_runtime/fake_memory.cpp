// Allocation, copies, and the driver's entry points.
#include <cstdlib>
#include <cstring>

#include "fake.hpp"

using fake::insist;
using fake::live;

namespace {

std::size_t used_on(int device) {
  std::size_t bytes = 0;
  for (const auto& [address, block] : fake::state().blocks) {
    if (block.type == cudaMemoryTypeDevice && block.device == device) bytes += block.bytes;
  }
  return bytes;
}

cudaError_t allocate(void** address, const fake::block& block) {
  fake::unsafe_call();
  *address = std::malloc(block.bytes);
  fake::state().blocks[static_cast<char*>(*address)] = block;
  return cudaSuccess;
}

void release(void* address) {
  insist(fake::state().blocks.erase(static_cast<char*>(address)) == 1, "a block was freed twice");
  std::free(address);
}

const fake::block* block_at(const void* address) {
  auto after = fake::state().blocks.upper_bound(static_cast<const char*>(address));
  if (after == fake::state().blocks.begin()) return nullptr;
  --after;
  return address < after->first + after->second.bytes ? &after->second : nullptr;
}

// A context and a pool only stand for their device.
char devices[2];

template <class Handle>
Handle handle_for(int device) {
  return reinterpret_cast<Handle>(&devices[device]);
}

int device_behind(const void* handle) { return handle == handle_for<void*>(0) ? 0 : 1; }

thread_local int pushed_device = 0;

cudaError_t stream_context(cudaStream_t stream, void** context) {
  FAKE_CALL;
  *context = handle_for<void*>(live(stream).device);
  return cudaSuccess;
}
cudaError_t push_context(void* context) {
  pushed_device = device_behind(context);
  return cudaSuccess;
}
cudaError_t pop_context(void** /*context*/) { return cudaSuccess; }
cudaError_t context_device(int* device) {
  *device = pushed_device;
  return cudaSuccess;
}

template <class Word>
cudaError_t set_words(void* to, size_t pitch, Word value, size_t width, size_t height,
                      cudaStream_t stream) {
  FAKE_CALL;
  live(stream).push([=] {
    for (size_t i = 0; i < width * height; ++i)
      std::memcpy(static_cast<char*>(to) + i / width * pitch + i % width * sizeof value, &value,
                  sizeof value);
  });
  return cudaSuccess;
}

}  // namespace

std::size_t fake::blocks_of(cudaMemoryType type) {
  std::size_t count = 0;
  for (const auto& [address, found] : state().blocks) count += found.type == type ? 1 : 0;
  return count;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** funcPtr,
                                             unsigned /*cudaVersion*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*driverStatus*/) {
  FAKE_CALL;
  const std::map<std::string, void*> known = {
      {"cuStreamGetCtx", reinterpret_cast<void*>(stream_context)},
      {"cuLaunchKernelEx", reinterpret_cast<void*>(fake::launch)},
      {"cuCtxPushCurrent", reinterpret_cast<void*>(push_context)},
      {"cuCtxPopCurrent", reinterpret_cast<void*>(pop_context)},
      {"cuCtxGetDevice", reinterpret_cast<void*>(context_device)},
      {"cuMemsetD2D16Async", reinterpret_cast<void*>(set_words<unsigned short>)},
      {"cuMemsetD2D32Async", reinterpret_cast<void*>(set_words<unsigned>)}};
  *funcPtr = known.at(symbol);
  return cudaSuccess;
}

cudaError_t cudaMemset2DAsync(void* devPtr, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return set_words(devPtr, pitch, static_cast<unsigned char>(value), width, height, stream);
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  FAKE_CALL;
  *total = fake::device_bytes;
  *free = *total - used_on(fake::current_device());
  return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* memPool, const cudaMemPoolProps* poolProps) {
  FAKE_CALL;
  *memPool = handle_for<cudaMemPool_t>(poolProps->location.id);
  return cudaSuccess;
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t memPool, cudaMemPoolAttr /*attr*/, void* value) {
  FAKE_CALL;
  *static_cast<std::uint64_t*>(value) = used_on(device_behind(memPool));
  return cudaSuccess;
}

#define FAKE_SUCCEEDS(name, ...)  \
  cudaError_t name(__VA_ARGS__) { \
    FAKE_CALL;                    \
    return cudaSuccess;           \
  }
FAKE_SUCCEEDS(cudaMemPoolDestroy, cudaMemPool_t)
FAKE_SUCCEEDS(cudaMemPoolSetAttribute, cudaMemPool_t, cudaMemPoolAttr, void*)
FAKE_SUCCEEDS(cudaMemPoolSetAccess, cudaMemPool_t, const cudaMemAccessDesc*, size_t)
FAKE_SUCCEEDS(cudaMemPoolTrimTo, cudaMemPool_t, size_t)
FAKE_SUCCEEDS(cudaDeviceEnablePeerAccess, int, unsigned)

cudaError_t cudaDeviceCanAccessPeer(int* canAccessPeer, int /*device*/, int /*peerDevice*/) {
  FAKE_CALL;
  *canAccessPeer = 1;
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** ptr, size_t size, cudaMemPool_t memPool,
                                    cudaStream_t stream) {
  FAKE_CALL;
  insist(live(stream).capture == nullptr, "an allocation was captured");
  const int device = device_behind(memPool);
  if (used_on(device) + size > fake::device_bytes)
    return fake::set_last_error(cudaErrorMemoryAllocation);
  return allocate(ptr, {size, cudaMemoryTypeDevice, device});
}

// An idle stream frees at once, so that freeing on the wrong stream shows.
cudaError_t cudaFreeAsync(void* devPtr, cudaStream_t hStream) {
  FAKE_CALL;
  fake::unsafe_call();
  fake::stream& stream = live(hStream);
  insist(stream.capture == nullptr, "a free was captured");
  const bool idle = stream.queue.empty();
  stream.push([devPtr] { release(devPtr); });
  if (idle) stream.run_until(stream.issued);
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** pHost, size_t size, unsigned /*flags*/) {
  FAKE_CALL;
  return allocate(pHost, {size, cudaMemoryTypeHost, 0});
}

cudaError_t cudaMallocManaged(void** devPtr, size_t size, unsigned /*flags*/) {
  FAKE_CALL;
  return allocate(devPtr, {size, cudaMemoryTypeManaged, 0});
}

cudaError_t cudaFreeHost(void* ptr) {
  FAKE_CALL;
  fake::unsafe_call();
  release(ptr);
  return cudaSuccess;
}

cudaError_t cudaFree(void* devPtr) { return cudaFreeHost(devPtr); }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* ptr) {
  FAKE_CALL;
  const fake::block* block = block_at(ptr);
  attributes->type = block != nullptr ? block->type : cudaMemoryTypeUnregistered;
  attributes->device = block != nullptr ? block->device : 0;
  return cudaSuccess;
}

cudaError_t cudaMemcpyPeerAsync(void* dst, int dstDevice, const void* src, int srcDevice,
                                size_t count, cudaStream_t stream) {
  FAKE_CALL;
  insist(block_at(dst)->device == dstDevice && block_at(src)->device == srcDevice,
         "a peer copy named the wrong devices");
  live(stream).push([=] { std::memcpy(dst, src, count); });
  return cudaSuccess;
}

// As with the real one, pageable memory is staged on the way up, and waited for on the way down.
cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  FAKE_CALL;
  if (block_at(src) == nullptr) {
    live(stream).push([dst, staged = std::string(static_cast<const char*>(src), count)] {
      staged.copy(static_cast<char*>(dst), staged.size());
    });
  } else {
    live(stream).push([=] { std::memcpy(dst, src, count); });
  }
  if (block_at(dst) == nullptr) live(stream).run_until(live(stream).issued);
  return cudaSuccess;
}
