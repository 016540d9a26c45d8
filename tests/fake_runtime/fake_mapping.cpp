// Virtual memory. A physical allocation is a file in memory, so it can be exported as the real one
// can.
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fake.hpp"

namespace {

using physical = unsigned long long;
constexpr std::size_t page_bytes = 4096;

// As in the real driver, these leave the runtime's last error alone.
struct driver_call : fake::call {
  explicit driver_call(const char* name, cudaError_t earlier = cudaPeekAtLastError()) : call(name) {
    if (status == cudaSuccess || earlier != cudaSuccess) return;
    (void)cudaGetLastError();
  }
};

#define FAKE_DRIVER_CALL               \
  const driver_call entered(__func__); \
  if (entered.status != cudaSuccess) return entered.status

cudaError_t granularity(size_t* unit, const void* /*properties*/, int /*option*/) {
  const std::scoped_lock lock(fake::state().mutex);
  *unit = page_bytes;
  return fake::state().has_virtual_memory ? cudaSuccess : cudaErrorNotSupported;
}

cudaError_t reserve_addresses(void** start, size_t bytes, size_t /*alignment*/, void* /*wanted*/,
                              unsigned long long /*flags*/) {
  FAKE_DRIVER_CALL;
  *start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ++fake::state().handles;
  return cudaSuccess;
}

cudaError_t free_addresses(void* start, size_t bytes) {
  const driver_call entered(__func__);
  munmap(start, bytes);
  --fake::state().handles;
  return entered.status;
}

cudaError_t create_physical(physical* made, size_t bytes, const void* /*properties*/,
                            unsigned long long /*flags*/) {
  FAKE_DRIVER_CALL;
  if (bytes > fake::device_bytes) return cudaErrorMemoryAllocation;
  const int file = memfd_create("device", 0);
  fake::abort_unless(ftruncate(file, static_cast<off_t>(bytes)) == 0, "the host is out of memory");
  *made = static_cast<physical>(file);
  ++fake::state().handles;
  return cudaSuccess;
}

cudaError_t release_physical(physical memory) {
  const driver_call entered(__func__);
  close(static_cast<int>(memory));
  --fake::state().handles;
  return entered.status;
}

cudaError_t map_physical(void* start, size_t bytes, size_t /*offset*/, physical memory,
                         unsigned long long /*flags*/) {
  FAKE_DRIVER_CALL;
  fake::abort_unless(
      mmap(start, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, static_cast<int>(memory), 0) == start,
      "memory could not be mapped");
  fake::state().blocks[static_cast<char*>(start)] = {bytes, cudaMemoryTypeDevice,
                                                     fake::current_device()};
  return cudaSuccess;
}

cudaError_t unmap_physical(void* start, size_t bytes) {
  const driver_call entered(__func__);
  mprotect(start, bytes, PROT_NONE);
  fake::state().blocks.erase(static_cast<char*>(start));
  return entered.status;
}

cudaError_t set_access(void* start, size_t bytes, const cudaMemAccessDesc* /*access*/,
                       size_t /*count*/) {
  FAKE_DRIVER_CALL;
  mprotect(start, bytes, PROT_READ | PROT_WRITE);
  return cudaSuccess;
}

cudaError_t export_physical(int* file, physical memory, cudaMemAllocationHandleType /*type*/,
                            unsigned long long /*flags*/) {
  FAKE_DRIVER_CALL;
  *file = dup(static_cast<int>(memory));
  return cudaSuccess;
}

cudaError_t import_physical(physical* memory, void* file, cudaMemAllocationHandleType /*type*/) {
  FAKE_DRIVER_CALL;
  *memory = static_cast<physical>(dup(static_cast<int>(reinterpret_cast<std::intptr_t>(file))));
  ++fake::state().handles;
  return cudaSuccess;
}

}  // namespace

void* fake::mapping_function(const std::string& name) {
  const std::map<std::string, void*> known = {
      {"cuMemGetAllocationGranularity", reinterpret_cast<void*>(granularity)},
      {"cuMemAddressReserve", reinterpret_cast<void*>(reserve_addresses)},
      {"cuMemAddressFree", reinterpret_cast<void*>(free_addresses)},
      {"cuMemCreate", reinterpret_cast<void*>(create_physical)},
      {"cuMemRelease", reinterpret_cast<void*>(release_physical)},
      {"cuMemMap", reinterpret_cast<void*>(map_physical)},
      {"cuMemUnmap", reinterpret_cast<void*>(unmap_physical)},
      {"cuMemSetAccess", reinterpret_cast<void*>(set_access)},
      {"cuMemExportToShareableHandle", reinterpret_cast<void*>(export_physical)},
      {"cuMemImportFromShareableHandle", reinterpret_cast<void*>(import_physical)}};
  return known.contains(name) ? known.at(name) : nullptr;
}
