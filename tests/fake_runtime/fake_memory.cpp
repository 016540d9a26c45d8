// Allocation, copies, and the driver's entry points.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "fake.hpp"

using fake::abort_unless;
using fake::as_stream;

namespace {

std::size_t bytes_on[2];

std::size_t used_on(int device) { return bytes_on[device]; }

std::deque<fake::pool> pools;

fake::pool* as_pool(cudaMemPool_t handle) { return reinterpret_cast<fake::pool*>(handle); }

cudaError_t allocate(void** address, const fake::block& block) {
  fake::check_capture_mode();
  abort_unless(posix_memalign(address, 512, block.bytes) == 0, "the host is out of memory");
  fake::state().blocks[static_cast<char*>(*address)] = block;
  if (block.type == cudaMemoryTypeDevice) bytes_on[block.device] += block.bytes;
  if (fake::pool* from = as_pool(block.pool)) {
    from->used += block.bytes;
    from->reserved = std::max(from->reserved, from->used);
  }
  return cudaSuccess;
}

void release(void* address) {
  const auto freed = fake::state().blocks.extract(static_cast<char*>(address));
  abort_unless(!freed.empty(), "a block was freed twice");
  if (freed.mapped().type == cudaMemoryTypeDevice)
    bytes_on[freed.mapped().device] -= freed.mapped().bytes;
  if (fake::pool* from = as_pool(freed.mapped().pool)) from->used -= freed.mapped().bytes;
  std::free(address);
}

const fake::block* block_at(const void* address) {
  auto after = fake::state().blocks.upper_bound(static_cast<const char*>(address));
  if (after == fake::state().blocks.begin()) return nullptr;
  --after;
  return address < after->first + after->second.bytes ? &after->second : nullptr;
}

cudaError_t pool_attribute(void* pool, int /*which*/, const void* address) {
  const std::scoped_lock lock(fake::state().mutex);
  *static_cast<cudaMemPool_t*>(pool) = block_at(address)->pool;
  return cudaSuccess;
}

cudaError_t not_modelled() { return cudaErrorNotSupported; }

template <class Word>
cudaError_t set_words(void* to, size_t pitch, Word value, size_t width, size_t height,
                      cudaStream_t stream) {
  FAKE_CALL;
  as_stream(stream).push([=] {
    for (size_t i = 0; i < width * height; ++i)
      std::memcpy(static_cast<char*>(to) + i / width * pitch + i % width * sizeof value, &value,
                  sizeof value);
  });
  return cudaSuccess;
}

}  // namespace

void fake::pool::trim_to(std::uint64_t bytes) {
  reserved = std::max(used, std::min(reserved, bytes));
}

std::size_t fake::blocks_of(cudaMemoryType type) {
  const std::scoped_lock lock(state().mutex);
  std::size_t count = 0;
  for (const auto& [address, found] : state().blocks) count += found.type == type ? 1 : 0;
  return count;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** funcPtr,
                                             unsigned /*cudaVersion*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*driverStatus*/) {
  FAKE_QUERY;
  const std::map<std::string, void*> known = {
      {"cuLaunchKernelEx", reinterpret_cast<void*>(fake::launch)},
      {"cuPointerGetAttribute", reinterpret_cast<void*>(pool_attribute)},
      {"cuMemsetD2D16Async", reinterpret_cast<void*>(set_words<unsigned short>)},
      {"cuMemsetD2D32Async", reinterpret_cast<void*>(set_words<unsigned>)}};
  *funcPtr = known.contains(symbol) ? known.at(symbol) : fake::context_function(symbol);
  if (*funcPtr == nullptr) *funcPtr = fake::library_function(symbol);
  if (*funcPtr == nullptr) *funcPtr = fake::mapping_function(symbol);
  if (*funcPtr == nullptr) *funcPtr = reinterpret_cast<void*>(not_modelled);
  return cudaSuccess;
}

cudaError_t cudaMemset2DAsync(void* devPtr, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return set_words(devPtr, pitch, static_cast<unsigned char>(value), width, height, stream);
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  return cudaMemset2DAsync(devPtr, count, value, count, 1, stream);
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  FAKE_CALL;
  *total = fake::device_bytes;
  std::size_t taken = used_on(fake::current_device());
  for (const fake::pool& each : pools)
    taken += each.device == fake::current_device() ? each.reserved - each.used : 0;
  *free = *total - std::min(taken, *total);
  return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* memPool, const cudaMemPoolProps* poolProps) {
  FAKE_CALL;
  *memPool =
      reinterpret_cast<cudaMemPool_t>(&pools.emplace_back(fake::pool{poolProps->location.id}));
  return cudaSuccess;
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t memPool, cudaMemPoolAttr attr, void* value) {
  FAKE_CALL;
  *static_cast<std::uint64_t*>(value) = attr == cudaMemPoolAttrReservedMemCurrent
                                            ? as_pool(memPool)->reserved
                                            : as_pool(memPool)->used;
  return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t memPool, cudaMemPoolAttr attr, void* value) {
  FAKE_CALL;
  if (attr == cudaMemPoolAttrReleaseThreshold)
    as_pool(memPool)->release_threshold = *static_cast<std::uint64_t*>(value);
  return cudaSuccess;
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t memPool, size_t minBytesToKeep) {
  FAKE_CALL;
  as_pool(memPool)->trim_to(minBytesToKeep);
  return cudaSuccess;
}

#define FAKE_SUCCEEDS(name, ...)  \
  cudaError_t name(__VA_ARGS__) { \
    FAKE_CALL;                    \
    return cudaSuccess;           \
  }
FAKE_SUCCEEDS(cudaMemPoolDestroy, cudaMemPool_t)
FAKE_SUCCEEDS(cudaMemPrefetchAsync, const void*, size_t, cudaMemLocation, unsigned, cudaStream_t)
FAKE_SUCCEEDS(cudaMemAdvise, const void*, size_t, cudaMemoryAdvise, cudaMemLocation)
FAKE_SUCCEEDS(cudaDeviceEnablePeerAccess, int, unsigned)

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t memPool, const cudaMemAccessDesc* descList,
                                 size_t /*count*/) {
  FAKE_CALL;
  fake::state().pool_access.emplace(memPool, descList->location.id);
  return cudaSuccess;
}

cudaError_t cudaMemPoolGetAccess(cudaMemAccessFlags* flags, cudaMemPool_t memPool,
                                 cudaMemLocation* location) {
  FAKE_CALL;
  const bool open = fake::state().pool_access.contains({memPool, location->id});
  *flags = open ? cudaMemAccessFlagsProtReadWrite : cudaMemAccessFlagsProtNone;
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* canAccessPeer, int /*device*/, int /*peerDevice*/) {
  FAKE_QUERY;
  *canAccessPeer = 1;
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** ptr, size_t size, cudaMemPool_t memPool,
                                    cudaStream_t stream) {
  FAKE_CALL;
  abort_unless(as_stream(stream).capture == nullptr, "an allocation was captured");
  const int device = as_pool(memPool)->device;
  if (used_on(device) + size > fake::device_bytes)
    return fake::set_last_error(cudaErrorMemoryAllocation);
  return allocate(ptr, {size, cudaMemoryTypeDevice, device, memPool});
}

// An idle stream frees at once, so that AddressSanitizer detects a free on the wrong stream.
cudaError_t cudaFreeAsync(void* devPtr, cudaStream_t hStream) {
  FAKE_CALL;
  fake::check_capture_mode();
  fake::stream& stream = as_stream(hStream);
  abort_unless(stream.capture == nullptr, "a free was captured");
  const fake::block* freed = block_at(devPtr);
  fake::pool* from = freed != nullptr ? as_pool(freed->pool) : nullptr;
  stream.push([devPtr] { release(devPtr); }, [] { return true; });
  stream.unsynchronized_frees.push_back({stream.issued, from});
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
  fake::check_capture_mode();
  release(ptr);
  return cudaSuccess;
}

cudaError_t cudaHostRegister(void* ptr, size_t size, unsigned /*flags*/) {
  FAKE_CALL;
  fake::check_capture_mode();
  if (block_at(ptr) != nullptr) return fake::set_last_error(cudaErrorHostMemoryAlreadyRegistered);
  fake::state().blocks[static_cast<char*>(ptr)] = {size, cudaMemoryTypeHost, 0};
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void* ptr) {
  const fake::call entered(__func__);
  fake::check_capture_mode();
  abort_unless(fake::state().blocks.erase(static_cast<char*>(ptr)) == 1,
               "memory was not registered");
  (void)*static_cast<volatile char*>(ptr);  // It must still be allocated.
  return entered.status;
}

cudaError_t cudaMemcpyBatchAsync(void* const* dsts, const void* const* srcs, const size_t* sizes,
                                 size_t count, cudaMemcpyAttributes* /*attrs*/,
                                 size_t* /*attrsIdxs*/, size_t /*numAttrs*/, cudaStream_t stream) {
  FAKE_CALL;
  abort_unless(as_stream(stream).capture == nullptr, "a batch was captured");
  for (size_t i = count; i-- > 0;)
    as_stream(stream).push(
        [to = dsts[i], from = srcs[i], bytes = sizes[i]] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaFree(void* devPtr) { return cudaFreeHost(devPtr); }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* ptr) {
  FAKE_QUERY;
  const fake::block* block = block_at(ptr);
  attributes->type = block != nullptr ? block->type : cudaMemoryTypeUnregistered;
  attributes->devicePointer = const_cast<void*>(ptr);
  attributes->device = block != nullptr ? block->device : 0;
  return cudaSuccess;
}

cudaError_t cudaMemcpyPeerAsync(void* dst, int dstDevice, const void* src, int srcDevice,
                                size_t count, cudaStream_t stream) {
  FAKE_CALL;
  if (as_stream(stream).capture != nullptr)
    return fake::set_last_error(cudaErrorStreamCaptureUnsupported);
  abort_unless(block_at(dst)->device == dstDevice && block_at(src)->device == srcDevice,
               "a peer copy named the wrong devices");
  as_stream(stream).push([=] { std::memcpy(dst, src, count); });
  return cudaSuccess;
}

// As in the real runtime, a copy from pageable memory is staged, and a copy to it is synchronous.
cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  FAKE_CALL;
  for (const fake::block* end : {block_at(src), block_at(dst)}) {
    const int device = as_stream(stream).home->device;
    if (as_stream(stream).capture != nullptr && end->pool != nullptr && end->device != device &&
        !fake::state().pool_access.contains({end->pool, device})) {
      return fake::set_last_error(cudaErrorInvalidValue);
    }
  }
  if (block_at(src) == nullptr) {
    as_stream(stream).push([dst, staged = std::string(static_cast<const char*>(src), count)] {
      staged.copy(static_cast<char*>(dst), staged.size());
    });
  } else {
    as_stream(stream).push([=] { std::memcpy(dst, src, count); });
  }
  if (block_at(dst) == nullptr) as_stream(stream).run_until(as_stream(stream).issued);
  return cudaSuccess;
}
