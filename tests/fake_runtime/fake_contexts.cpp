// Devices, contexts and capture modes.
#include <utility>

#include "fake.hpp"

namespace fake {
namespace {

thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

cudaError_t get_current(void** handle) {
  *handle = current_context();
  return cudaSuccess;
}

cudaError_t set_current(void* handle) {
  current_context() = static_cast<context*>(handle);
  return cudaSuccess;
}

cudaError_t device_of_current(int* device) {
  *device = current_context()->device;
  return cudaSuccess;
}

cudaError_t get_id(void* handle, unsigned long long* id) {
  const std::scoped_lock lock(state().mutex);
  *id = static_cast<context*>(handle)->id;
  return static_cast<context*>(handle)->destroyed ? cudaErrorContextIsDestroyed : cudaSuccess;
}

cudaError_t context_of_stream(cudaStream_t stream, void** handle) {
  FAKE_QUERY;
  *handle = as_stream(stream).home;
  return cudaSuccess;
}

cudaError_t green_context_of(cudaStream_t /*stream*/, void** green) {
  *green = nullptr;
  return cudaSuccess;
}

cudaError_t retain_primary(void** handle, int device) {
  FAKE_QUERY;
  state().contexts[device].active = true;
  *handle = &state().contexts[device];
  return cudaSuccess;
}

cudaError_t primary_state(int device, unsigned* /*flags*/, int* active) {
  FAKE_QUERY;
  *active = state().contexts[device].active ? 1 : 0;
  return cudaSuccess;
}

cudaError_t exchange_capture_mode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}

cudaError_t count_multiprocessors(void* /*handle*/, void* /*resource*/, int /*type*/) {
  return cudaSuccess;
}

}  // namespace

context*& current_context() {
  thread_local context* current = nullptr;
  return current;
}

int current_device() { return current_context() != nullptr ? current_context()->device : 0; }

void check_capture_mode() {
  abort_unless(state().global_captures == 0 || capture_mode == cudaStreamCaptureModeRelaxed,
               "a call broke a capture");
}

void* context_function(const std::string& name) {
  const std::map<std::string, void*> known = {
      {"cuCtxGetCurrent", reinterpret_cast<void*>(get_current)},
      {"cuCtxSetCurrent", reinterpret_cast<void*>(set_current)},
      {"cuCtxGetDevice", reinterpret_cast<void*>(device_of_current)},
      {"cuCtxGetId", reinterpret_cast<void*>(get_id)},
      {"cuCtxGetDevResource", reinterpret_cast<void*>(count_multiprocessors)},
      {"cuStreamIsCapturing", reinterpret_cast<void*>(cudaStreamIsCapturing)},
      {"cuStreamGetId", reinterpret_cast<void*>(cudaStreamGetId)},
      {"cuEventRecord", reinterpret_cast<void*>(cudaEventRecord)},
      {"cuStreamGetGreenCtx", reinterpret_cast<void*>(green_context_of)},
      {"cuStreamGetCtx", reinterpret_cast<void*>(context_of_stream)},
      {"cuDevicePrimaryCtxRetain", reinterpret_cast<void*>(retain_primary)},
      {"cuDevicePrimaryCtxGetState", reinterpret_cast<void*>(primary_state)},
      {"cuThreadExchangeStreamCaptureMode", reinterpret_cast<void*>(exchange_capture_mode)}};
  return known.contains(name) ? known.at(name) : nullptr;
}

}  // namespace fake

cudaError_t cudaGetDevice(int* device) {
  *device = fake::current_device();
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  FAKE_QUERY;
  *count = 2;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int /*device*/) {
  FAKE_QUERY;
  *value = attr == cudaDevAttrComputeCapabilityMajor ? 9 : 0;
  if (attr == cudaDevAttrMaxTexture2DWidth || attr == cudaDevAttrMaxTexture2DHeight ||
      attr == cudaDevAttrMaxSurface2DWidth || attr == cudaDevAttrMaxSurface2DHeight ||
      attr == cudaDevAttrTextureAlignment)
    *value = 512;
  if (attr == cudaDevAttrConcurrentManagedAccess) *value = fake::state().concurrent_managed_access;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  FAKE_QUERY;
  prop->uuid.bytes[0] = static_cast<char>(device);
  prop->totalGlobalMem = fake::device_bytes;
  return cudaSuccess;
}
