// Devices, errors, streams, events and kernels.
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "fake.hpp"

namespace fake {
namespace {

thread_local cudaError_t last_error = cudaSuccess;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

struct event {
  int device;
  stream* recorded_on = nullptr;
  std::size_t position = 0;
  graph* capture = nullptr;
};

event& as_event(cudaEvent_t handle) { return *reinterpret_cast<event*>(handle); }

}  // namespace

world& state() {
  static auto* const all = new world;
  return *all;
}

int& current_device() {
  thread_local int device = 0;
  return device;
}

cudaError_t set_last_error(cudaError_t status) { return last_error = status; }

void insist(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "fake runtime: %s\n", rule);
  std::abort();
}

void unsafe_call() {
  insist(state().global_captures == 0 || capture_mode == cudaStreamCaptureModeRelaxed,
         "a call broke a capture");
}

call::call(const char* name) : lock(state().mutex) {
  if (state().logging) state().calls.emplace_back(name);
  if (state().unloaded) status = cudaErrorCudartUnloading;
  if (state().countdown == 0) status = cudaErrorUnknown;
  if (state().countdown >= 0) --state().countdown;
  if (status != cudaSuccess) set_last_error(status);
}

stream& live(cudaStream_t handle) {
  stream& found = *reinterpret_cast<stream*>(handle);
  insist(!found.destroyed, "a destroyed stream was touched");
  return found;
}

void stream::push(std::function<void()> work) {
  if (capture != nullptr) {
    capture->nodes.push_back(std::move(work));
    return;
  }
  queue.push_back(std::move(work));
  ++issued;
}

void stream::run_until(std::size_t position) {
  for (; finished < position; ++finished) {
    const std::function<void()> work = std::move(queue.front());
    queue.pop_front();
    work();
  }
}

void drain() {
  const std::scoped_lock lock(state().mutex);
  for (stream& each : state().streams) each.run_until(each.issued);
}

int live_streams() {
  int count = 0;
  for (const stream& each : state().streams) count += each.destroyed ? 0 : 1;
  return count;
}

}  // namespace fake

using fake::as_event;
using fake::insist;
using fake::live;

cudaError_t cudaPeekAtLastError() { return fake::last_error; }
cudaError_t cudaGetLastError() { return std::exchange(fake::last_error, cudaSuccess); }
const char* cudaGetErrorName(cudaError_t /*error*/) { return "fakeError"; }
const char* cudaGetErrorString(cudaError_t /*error*/) { return "injected"; }

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, fake::capture_mode);
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  fake::current_device() = device;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  FAKE_CALL;
  *device = fake::current_device();
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  FAKE_CALL;
  *count = 2;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int /*device*/) {
  FAKE_CALL;
  *value = attr == cudaDevAttrComputeCapabilityMajor ? 9 : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* /*leastPriority*/, int* greatestPriority) {
  *greatestPriority = -1;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* pStream, unsigned /*flags*/,
                                         int /*priority*/) {
  FAKE_CALL;
  fake::stream& made = fake::state().streams.emplace_back();
  made.id = fake::state().next_id++;
  made.device = fake::current_device();
  *pStream = reinterpret_cast<cudaStream_t>(&made);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  FAKE_CALL;
  insist(live(stream).capture == nullptr, "a capturing stream was destroyed");
  live(stream).destroyed = true;
  return cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t hStream, unsigned long long* streamId) {
  FAKE_CALL;
  insist(live(hStream).capture == nullptr, "a capturing stream was asked for its id");
  *streamId = live(hStream).id;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  FAKE_CALL;
  fake::unsafe_call();
  insist(live(stream).capture == nullptr, "a capturing stream was waited for");
  live(stream).run_until(live(stream).issued);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  FAKE_CALL;
  ++fake::state().events;
  *event = reinterpret_cast<cudaEvent_t>(new fake::event{fake::current_device()});
  return cudaSuccess;
}

// Like every destroy that nobody could retry, it does its work even when it reports a failure.
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const fake::call entered(__func__);
  --fake::state().events;
  delete &as_event(event);
  return entered.status;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  FAKE_CALL;
  fake::stream& target = live(stream);
  insist(as_event(event).device == target.device, "an event was recorded on another device");
  as_event(event) = {target.device, &target, target.issued, target.capture};
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  FAKE_CALL;
  fake::unsafe_call();
  const fake::event& point = as_event(event);
  insist(point.capture == nullptr, "a captured event was queried");
  return point.recorded_on->finished >= point.position ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  FAKE_CALL;
  fake::unsafe_call();
  as_event(event).recorded_on->run_until(as_event(event).position);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  FAKE_CALL;
  const fake::event point = as_event(event);
  insist(live(stream).capture == nullptr && point.capture == nullptr,
         "a wait crossed into or out of a capture");
  live(stream).push([point] { point.recorded_on->run_until(point.position); });
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void* userData) {
  FAKE_CALL;
  live(stream).push([=] { fn(userData); });
  return cudaSuccess;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* functionPtr, const void* symbolPtr) {
  FAKE_CALL;
  *functionPtr = static_cast<cudaFunction_t>(const_cast<void*>(symbolPtr));
  return cudaSuccess;
}

cudaError_t fake::launch(const cudaLaunchConfig_t* config, void* func, void** args,
                         void** /*extra*/) {
  FAKE_CALL;
  insist(live(config->stream).device == fake::current_device(),
         "a launch was made with another device current");
  auto* kernel = reinterpret_cast<fake::kernel*>(func);
  live(config->stream)
      .push([kernel, values = *static_cast<int**>(args[0]), count = *static_cast<long*>(args[1])] {
        kernel(values, count);
      });
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attr, const void* /*func*/) {
  FAKE_CALL;
  attr->maxThreadsPerBlock = 1024;
  return cudaSuccess;
}

cudaError_t cudaFuncGetName(const char** name, const void* /*func*/) {
  FAKE_CALL;
  *name = "kernel";
  return cudaSuccess;
}

// Linked, but not modelled.
cudaError_t cudaFuncSetAttribute(const void* /*func*/, cudaFuncAttribute /*attr*/, int /*value*/) {
  return cudaErrorNotSupported;
}
cudaError_t cudaOccupancyMaxActiveClusters(int* /*numClusters*/, const void* /*func*/,
                                           const cudaLaunchConfig_t* /*launchConfig*/) {
  return cudaErrorNotSupported;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* /*numBlocks*/, const void* /*func*/,
                                                          int /*blockSize*/,
                                                          size_t /*dynamicSMemSize*/) {
  return cudaErrorNotSupported;
}
