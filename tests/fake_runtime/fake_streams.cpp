// Errors, streams, events and kernels.
#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <cudasafe/detail/support/process_state.hpp>
#include <utility>

#include "fake.hpp"

namespace fake {
namespace {

thread_local cudaError_t last_error = cudaSuccess;
thread_local int calls_in_progress = 0;

struct event {
  context* home;
  stream* recorded_on = nullptr;
  std::size_t position = 0;
  graph* capture = nullptr;
};

event& as_event(cudaEvent_t handle) {
  event& found = *reinterpret_cast<event*>(handle);
  abort_unless(!found.home->destroyed, "an event of a destroyed context was touched");
  return found;
}

// Runs every wait and free that is at the front of its stream and is ready.
void run_ready_operations() {
  for (bool progress = true; std::exchange(progress, false);) {
    for (stream* each : std::set(state().busy)) {
      while (!each->queue.empty() && each->queue.front().ready && each->queue.front().ready()) {
        each->run_until(each->finished + 1);
        progress = true;
      }
    }
  }
}

}  // namespace

runtime_state& state() {
  static auto* const all = [] {
    // A forked child must not inherit the lock from one of the library's threads.
    pthread_atfork([] { state().mutex.lock(); }, [] { state().mutex.unlock(); },
                   [] { new (&state().mutex) std::recursive_mutex; });
    return new runtime_state;
  }();
  return *all;
}

std::function<void()>& before_each_call() {
  thread_local std::function<void()> hook;
  return hook;
}

cudaError_t set_last_error(cudaError_t status) { return last_error = status; }

void abort_unless(bool condition, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "fake runtime: %s\n", rule);
  std::abort();
}

call::~call() { --calls_in_progress; }

call::call(const char* name, bool binds_context) {
  if (calls_in_progress++ == 0 && before_each_call()) before_each_call()();
  lock = std::unique_lock(state().mutex);
  if (binds_context && current_context() == nullptr) {
    current_context() = &state().contexts[0];
    current_context()->active = true;
  }
  status = state().sticky;
  if (!cudasafe::detail::this_thread().in_background) {
    if (state().logging) state().calls.emplace_back(name);
    if (state().countdown == 0) status = cudaErrorUnknown;
    if (state().countdown >= 0) --state().countdown;
  }
  if (status != cudaSuccess) set_last_error(status);
}

stream& as_stream(cudaStream_t handle) {
  stream& found = *reinterpret_cast<stream*>(handle);
  abort_unless(!found.destroyed && !found.home->destroyed, "a destroyed stream was touched");
  return found;
}

void stream::push(std::function<void()> work, std::function<bool()> ready) {
  if (capture != nullptr) {
    capture->nodes.push_back({std::move(work)});
    return;
  }
  const bool at_once = queue.empty() && ready && ready();
  queue.push_back({std::move(work), std::move(ready)});
  ++issued;
  state().busy.insert(this);
  if (at_once) run_until(issued);
}

void stream::run_until(std::size_t position) {
  for (; finished < position; ++finished) {
    const operation next = std::move(queue.front());
    queue.pop_front();
    if (queue.empty()) state().busy.erase(this);
    next.run();
  }
}

void stream::synchronize(std::size_t position) {
  run_until(position);
  run_ready_operations();
  while (!unsynchronized_frees.empty() && unsynchronized_frees.front() <= position)
    unsynchronized_frees.pop_front();
}

void run_all() {
  const std::scoped_lock lock(state().mutex);
  while (!state().busy.empty()) (*state().busy.begin())->run_until((*state().busy.begin())->issued);
}

void drain() {
  const std::scoped_lock lock(state().mutex);
  run_all();
  for (stream& each : state().streams) each.unsynchronized_frees.clear();
}

std::size_t unsynchronized_frees() {
  const std::scoped_lock lock(state().mutex);
  std::size_t count = 0;
  for (const stream& each : state().streams) count += each.unsynchronized_frees.size();
  return count;
}

int live_streams() {
  const std::scoped_lock lock(state().mutex);
  int count = 0;
  for (const stream& each : state().streams) count += each.destroyed ? 0 : 1;
  return count;
}

}  // namespace fake

using fake::abort_unless;
using fake::as_event;
using fake::as_stream;

cudaError_t cudaPeekAtLastError() { return fake::last_error; }
cudaError_t cudaGetLastError() { return std::exchange(fake::last_error, cudaSuccess); }
const char* cudaGetErrorName(cudaError_t /*error*/) { return "fakeError"; }
const char* cudaGetErrorString(cudaError_t /*error*/) { return "injected"; }

cudaError_t cudaDeviceSynchronize() {
  FAKE_CALL;
  fake::drain();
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
  made.home = fake::current_context();
  *pStream = reinterpret_cast<cudaStream_t>(&made);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  FAKE_CALL;
  abort_unless(as_stream(stream).capture == nullptr, "a capturing stream was destroyed");
  as_stream(stream).destroyed = true;
  return cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t hStream, unsigned long long* streamId) {
  FAKE_CALL;
  abort_unless(as_stream(hStream).capture == nullptr, "a capturing stream was asked for its id");
  *streamId = as_stream(hStream).id;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  FAKE_CALL;
  fake::check_capture_mode();
  abort_unless(as_stream(stream).capture == nullptr, "a capturing stream was waited for");
  as_stream(stream).synchronize(as_stream(stream).issued);
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  FAKE_CALL;
  fake::check_capture_mode();
  return as_stream(stream).queue.empty() ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  FAKE_CALL;
  ++fake::state().events;
  *event = reinterpret_cast<cudaEvent_t>(new fake::event{fake::current_context()});
  return cudaSuccess;
}

// The event is destroyed even when the call reports a failure, because no caller could retry.
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const fake::call entered(__func__);
  --fake::state().events;
  delete &as_event(event);
  return entered.status;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  FAKE_CALL;
  fake::stream& target = as_stream(stream);
  abort_unless(as_event(event).home == target.home, "an event was recorded in another context");
  as_event(event) = {target.home, &target, target.issued, target.capture};
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  FAKE_CALL;
  fake::check_capture_mode();
  const fake::event& point = as_event(event);
  abort_unless(point.capture == nullptr, "a captured event was queried");
  return point.recorded_on->finished >= point.position ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  FAKE_CALL;
  fake::check_capture_mode();
  as_event(event).recorded_on->synchronize(as_event(event).position);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  FAKE_CALL;
  const fake::event point = as_event(event);
  abort_unless(as_stream(stream).capture == nullptr && point.capture == nullptr,
               "a wait crossed into or out of a capture");
  as_stream(stream).push([point] { point.recorded_on->run_until(point.position); },
                         [point] { return point.recorded_on->finished >= point.position; });
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void* userData) {
  FAKE_CALL;
  as_stream(stream).push([=] { fn(userData); });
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
  abort_unless(as_stream(config->stream).home == fake::current_context(),
               "a launch was made with another context current");
  fake::state().last_launch_options = config->numAttrs;
  auto* kernel = reinterpret_cast<fake::kernel*>(func);
  as_stream(config->stream)
      .push([kernel, values = *static_cast<int**>(args[0]), count = *static_cast<long*>(args[1])] {
        kernel(values, count);
      });
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attr, const void* /*func*/) {
  FAKE_CALL;
  attr->maxThreadsPerBlock = 1024;
  attr->ptxVersion = fake::state().kernels_compiled_for;
  return cudaSuccess;
}

cudaError_t cudaFuncGetName(const char** name, const void* /*func*/) {
  FAKE_CALL;
  *name = "kernel";
  return cudaSuccess;
}

// These functions exist only so that the tests link. They are not modeled.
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
