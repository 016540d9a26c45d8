// Identifies driver contexts, and has guards that change a thread's context or capture mode.
//
// Almost any runtime call on a thread with no context creates one on GPU 0, which takes 500 MiB. So
// the library makes its calls inside a context_scope, which restores the caller's context
// afterwards.
#pragma once

#include <cudasafe/detail/driver/entry_points.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A set of devices is stored as the bits of one 64-bit word.
inline constexpr int max_devices = 64;

struct context_timelines;

// Whether `status` means that no more work will ever run in the context.
constexpr bool ends_all_work(cudaError_t status) noexcept {
  return loses_context(status) || status == cudaErrorCudartUnloading ||
         status == cudaErrorContextIsDestroyed;
}

// Describes a device's primary context, or a context that the user created, which may be a green
// context. Records are never freed.
struct context_record {
  void* handle;
  unsigned long long id;
  int device;
  bool primary;
  bool green;
  context_record* older = nullptr;
  context_timelines* timelines = nullptr;  // belongs to the lifetime mechanism
  atomic<cudaError_t> ended{cudaSuccess};  // the error that ended all its work, if any
  fault_connection faults{};

  // Returns `status`, the result of a call in this context. A failure is cleared from the
  // last-error slot, and is remembered if it ends the context.
  cudaError_t observe(cudaError_t status) noexcept {
    if (status != cudaSuccess && ends_all_work(clear_last_error(status))) ended.store(status);
    return status;
  }
};

// The driver functions that deal with contexts, and the record of every context seen so far.
struct known_contexts {
  static constexpr process_part part = process_part::contexts;

  cudaError_t (*get_current)(void**) = driver_lookup{"cuCtxGetCurrent"};
  cudaError_t (*set_current)(void*) = driver_lookup{"cuCtxSetCurrent"};
  cudaError_t (*current_device)(int*) = driver_lookup{"cuCtxGetDevice"};
  cudaError_t (*get_id)(void*, unsigned long long*) = driver_lookup{"cuCtxGetId"};
  cudaError_t (*of_stream)(cudaStream_t, void**) = driver_lookup{"cuStreamGetCtx"};
  cudaError_t (*retain_primary)(void**, int) = driver_lookup{"cuDevicePrimaryCtxRetain"};
  cudaError_t (*primary_state)(int, unsigned*, int*) = driver_lookup{"cuDevicePrimaryCtxGetState"};
  // The runtime's version of this function would create a context.
  cudaError_t (*exchange_capture_mode)(cudaStreamCaptureMode*) = driver_lookup{
      "cuThreadExchangeStreamCaptureMode"};
  // These three run at each launch on a foreign stream, and the runtime's versions are slower.
  cudaError_t (*is_capturing)(cudaStream_t,
                              cudaStreamCaptureStatus*) = driver_lookup{"cuStreamIsCapturing"};
  cudaError_t (*stream_id)(cudaStream_t, unsigned long long*) = driver_lookup{"cuStreamGetId"};
  cudaError_t (*record_event)(cudaEvent_t, cudaStream_t) = driver_lookup{"cuEventRecord"};

  atomic<context_record*> primary[max_devices];
  atomic<context_record*> newest;
};

// Returns false once the user has destroyed the context. Using its events would then crash the
// driver.
CUDASAFE_OUTLINED inline bool still_exists(context_record& context) noexcept {
  if (context.primary) return true;
  unsigned long long id = 0;
  if (context.ended.load() == cudaErrorContextIsDestroyed) return false;
  const cudaError_t status = process_state<known_contexts>().get_id(context.handle, &id);
  if (status == cudaSuccess ? id == context.id : loses_context(status)) return true;
  context.ended.store(cudaErrorContextIsDestroyed);
  return false;
}

CUDASAFE_COLD inline context_record& add_context(void* handle, int device, bool primary, bool green,
                                                 source_line where) {
  known_contexts& known = process_state<known_contexts>();
  unsigned long long id = 0;
  require(known.get_id(handle, &id), "identifying a context", where);
  context_record* fresh = new context_record{handle, id, device, primary, green};
  for (;;) {
    fresh->older = known.newest.load();
    for (context_record* other = fresh->older; other != nullptr; other = other->older) {
      if (other->id != id) continue;
      delete fresh;
      return *other;
    }
    if (known.newest.compare_exchange(fresh->older, fresh)) return *fresh;
  }
}

// Creates the primary context if necessary, and retains it until the process ends, as the runtime
// does.
CUDASAFE_OUTLINED inline context_record& primary_context(int device, source_line where) {
  known_contexts& known = process_state<known_contexts>();
  if (known.primary[device].load() == nullptr) {
    void* handle = nullptr;
    require(known.retain_primary(&handle, device), "selecting a device", where,
            {{"device", device}});
    known.primary[device].store(&add_context(handle, device, true, false, where));
  }
  return *known.primary[device].load();
}

CUDASAFE_COLD inline context_record& look_up_context(void* handle, source_line where) {
  known_contexts& known = process_state<known_contexts>();
  for (context_record* other = known.newest.load(); other != nullptr; other = other->older) {
    if (other->handle == handle && still_exists(*other)) return *other;
  }
  constexpr const char* operation = "finding a context's device";
  auto* const green_context_of =
      driver_function<cudaError_t(cudaStream_t, void**)>("cuStreamGetGreenCtx", where, 12040);
  void* previous = nullptr;
  void* green = nullptr;
  int device = 0;
  require(known.get_current(&previous), operation, where);
  require(known.set_current(handle), operation, where);
  const cudaError_t status = known.current_device(&device);
  if (green_context_of(cudaStreamLegacy, &green) != cudaSuccess) green = nullptr;
  known.set_current(previous);
  require(status, operation, where);
  unsigned flags = 0;
  int active = 0;
  require(known.primary_state(device, &flags, &active), operation, where);
  if (active != 0 && primary_context(device, where).handle == handle)
    return primary_context(device, where);
  return add_context(handle, device, false, green != nullptr, where);
}

inline context_record& context_from_handle(void* handle, source_line where) {
  context_record*& recent = this_thread().recent_context;
  if (recent == nullptr || recent->handle != handle || !still_exists(*recent))
    recent = &look_up_context(handle, where);
  return *recent;
}

// Returns null if the thread has no current context.
CUDASAFE_OUTLINED inline context_record* current_context(source_line where) {
  void* handle = nullptr;
  const cudaError_t status = process_state<known_contexts>().get_current(&handle);
  if (status == cudaErrorInitializationError) return nullptr;  // the first use of CUDA
  require(status, "finding the current context", where);
  return handle != nullptr ? &context_from_handle(handle, where) : nullptr;
}

// The current context if it is on `device`, and otherwise that device's primary context.
inline context_record& context_on(int device, source_line where) {
  context_record* current = current_context(where);
  return current != nullptr && current->device == device ? *current
                                                         : primary_context(device, where);
}

// The context that a runtime call would use now.
CUDASAFE_OUTLINED inline context_record& default_context(source_line where) {
  int device = 0;
  require(cudaGetDevice(&device), "finding a GPU", where);
  return context_on(device, where);
}

// A context for calls that belong to no device, such as pinned allocations. It prefers one that
// already exists.
CUDASAFE_OUTLINED inline context_record& any_context(source_line where) {
  int device = 0;
  require(cudaGetDevice(&device), "finding a GPU", where);
  if (context_record* current = current_context(where)) return *current;
  for (const atomic<context_record*>& slot : process_state<known_contexts>().primary) {
    if (context_record* context = slot.load()) return *context;
  }
  return primary_context(device, where);
}

// The stream's context. This asks the driver, because cudaStreamGetDevice invalidates a capture on
// the stream.
CUDASAFE_OUTLINED inline context_record& context_of(cudaStream_t stream, source_line where) {
  if (stream == cudaStreamLegacy || stream == cudaStreamPerThread) return default_context(where);
  void* handle = nullptr;
  require(process_state<known_contexts>().of_stream(stream, &handle), "finding a stream's device",
          where);
  return context_from_handle(handle, where);
}

inline void require_outside_callback() {
  if (this_thread().in_callback) [[unlikely]]
    fail("a host callback cannot use CUDA; give it buffers as arguments", {}, nowhere());
}

// Makes a context current for a scope. It does not throw, so destructors can use it; check
// `status()` instead.
class context_scope {
 public:
  CUDASAFE_OUTLINED explicit context_scope(context_record& context) noexcept {
    const known_contexts& known = process_state<known_contexts>();
    status_ = context.observe(still_exists(context) ? known.get_current(&previous_)
                                                    : cudaErrorContextIsDestroyed);
    if (status_ != cudaSuccess || previous_ == context.handle) return;
    // If the thread had no context, and its next runtime call would bind this one anyway, leave it
    // current afterwards.
    int device = -1;
    if (previous_ == nullptr && context.primary) clear_last_error(cudaGetDevice(&device));
    status_ = context.observe(known.set_current(context.handle));
    restores_ = status_ == cudaSuccess && device != context.device;
  }
  context_scope(const context_scope&) = delete;
  context_scope& operator=(const context_scope&) = delete;
  ~context_scope() {
    if (restores_) process_state<known_contexts>().set_current(previous_);
  }

  [[nodiscard]] cudaError_t status() const noexcept { return status_; }

 private:
  void* previous_ = nullptr;
  cudaError_t status_;
  bool restores_ = false;
};

// Puts the calling thread in cudaStreamCaptureModeRelaxed for a scope. Without that, allocating,
// freeing, querying or waiting invalidates a global-mode capture that is open on any thread. It
// does nothing until the library has looked up its first context.
class relaxed_capture_guard {
 public:
  relaxed_capture_guard() noexcept : active_(exchange()) {}
  relaxed_capture_guard(const relaxed_capture_guard&) = delete;
  relaxed_capture_guard& operator=(const relaxed_capture_guard&) = delete;
  ~relaxed_capture_guard() {
    if (active_) exchange();
  }

 private:
  CUDASAFE_OUTLINED bool exchange() noexcept {
    const void* known = CUDASAFE_PROCESS_ROOT.parts[static_cast<int>(known_contexts::part)].load();
    return known != nullptr &&
           static_cast<const known_contexts*>(known)->exchange_capture_mode(&mode_) == cudaSuccess;
  }

  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
  bool active_;
};

// A context_scope that throws on failure, and inside a host callback. It also lets the
// kernels of any newly loaded files report their checks.
class context_guard : public context_scope {
 public:
  CUDASAFE_OUTLINED context_guard(context_record& context, source_line where)
      : context_scope((require_outside_callback(), context)) {
    require(status(), "selecting a device", where, {{"device", context.device}});
    const checked_module* const newest = process_state<diagnostics>().newest_module.load();
    if (newest == context.faults.connected.load()) return;
    const relaxed_capture_guard relaxed;
    newest->connect(context.faults, newest);
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
