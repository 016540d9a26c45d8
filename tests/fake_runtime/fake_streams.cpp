// Errors, streams and events.
#include <pthread.h>

#include <algorithm>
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
  unsigned long long capture_id = 0;
  std::vector<cudaGraphNode_t> capture_dependencies = {};

  [[nodiscard]] bool is_complete() const {
    return recorded_on == nullptr || recorded_on->finished >= position;
  }
};

event& as_event(cudaEvent_t handle) {
  event& found = *reinterpret_cast<event*>(handle);
  abort_unless(!found.home->destroyed, "an event of a destroyed context was touched");
  return found;
}

// A stream that waits for a captured event joins that capture, if it is not yet part of it.
void wait_in_capture(stream& waiter, const event& point) {
  const auto members = state().captures.find(point.capture_id);
  abort_unless(members != state().captures.end() &&
                   (waiter.capture == nullptr || waiter.capture_id == point.capture_id),
               "a wait crossed into or out of a capture");
  if (waiter.capture == nullptr) {
    waiter.capture = members->second.front()->capture;
    waiter.capture_id = point.capture_id;
    members->second.push_back(&waiter);
  }
  waiter.add_capture_dependencies(point.capture_dependencies.data(),
                                  point.capture_dependencies.size());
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
    capture_dependencies = {
        capture->add({std::move(work)}, capture_dependencies.data(), capture_dependencies.size())};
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
  settle_frees(position);
}

void stream::settle_frees(std::size_t position) {
  while (!unsynchronized_frees.empty() && unsynchronized_frees.front().position <= position) {
    if (pool* from = unsynchronized_frees.front().from) from->trim_to(from->release_threshold);
    unsynchronized_frees.pop_front();
  }
}

void stream::add_capture_dependencies(const cudaGraphNode_t* nodes, std::size_t count) {
  const std::set<cudaGraphNode_t> known(capture_dependencies.begin(), capture_dependencies.end());
  std::copy_if(nodes, nodes + count, std::back_inserter(capture_dependencies),
               [&](cudaGraphNode_t each) { return !known.contains(each); });
}

bool run_one(std::size_t choice) {
  const std::scoped_lock lock(state().mutex);
  const std::set<stream*>& busy = state().busy;
  if (busy.empty()) return false;
  stream& chosen = **std::next(busy.begin(), static_cast<std::ptrdiff_t>(choice % busy.size()));
  chosen.run_until(chosen.finished + 1);
  return true;
}

void run_all() {
  const std::scoped_lock lock(state().mutex);
  while (!state().busy.empty()) (*state().busy.begin())->run_until((*state().busy.begin())->issued);
}

void drain() {
  const std::scoped_lock lock(state().mutex);
  run_all();
  for (stream& each : state().streams) each.settle_frees(each.issued);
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
  as_event(event) = {target.home, &target, target.issued, target.capture_id,
                     target.capture_dependencies};
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  FAKE_CALL;
  fake::check_capture_mode();
  const fake::event& point = as_event(event);
  abort_unless(point.capture_id == 0, "a captured event was queried");
  return point.is_complete() ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  FAKE_CALL;
  fake::check_capture_mode();
  const fake::event& point = as_event(event);
  abort_unless(point.capture_id == 0, "a captured event was waited for");
  if (point.recorded_on != nullptr) point.recorded_on->synchronize(point.position);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  FAKE_CALL;
  const fake::event point = as_event(event);
  if (as_stream(stream).capture != nullptr || point.capture_id != 0) {
    fake::wait_in_capture(as_stream(stream), point);
  } else if (point.recorded_on != nullptr) {
    as_stream(stream).push([point] { point.recorded_on->run_until(point.position); },
                           [point] { return point.is_complete(); });
  }
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void* userData) {
  FAKE_CALL;
  as_stream(stream).push([=] { fn(userData); });
  return cudaSuccess;
}
