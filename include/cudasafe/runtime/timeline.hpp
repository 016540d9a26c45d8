// How far the GPU has come on one stream. All of it is guarded by the ledger's lock.
#pragma once

#include <cstdint>
#include <cudasafe/core/check.hpp>
#include <cudasafe/core/list.hpp>
#include <cudasafe/runtime/scopes.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class timeline;

// A point on a timeline: all the work that the stream had been given up to `tick`.
struct mark {
  timeline* line = nullptr;
  std::uint64_t tick = 0;
};

// The latest mark of each timeline.
class mark_set {
 public:
  CUDASAFE_OUTLINED void add(mark point) {
    for (mark& known : marks_) {
      if (known.line != point.line) continue;
      if (known.tick < point.tick) known.tick = point.tick;
      return;
    }
    marks_.push_back(point);
  }

  CUDASAFE_OUTLINED void add(const mark_set& other) {
    for (const mark point : other) add(point);
  }

  void clear() noexcept { marks_.clear(); }
  [[nodiscard]] const mark* begin() const noexcept { return marks_.begin(); }
  [[nodiscard]] const mark* end() const noexcept { return marks_.end(); }

 private:
  list<mark> marks_;
};

// True also when CUDA cannot tell, since then the stream is best left alone.
inline bool may_be_capturing(cudaStream_t stream) noexcept {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  return forget(cudaStreamIsCapturing(stream, &status)) != cudaSuccess ||
         status != cudaStreamCaptureStatusNone;
}

// After these, no work runs any more, and there is nothing left to free.
constexpr bool ends_all_work(cudaError_t status) noexcept {
  return loses_context(status) || status == cudaErrorCudartUnloading;
}

// Counts a stream's work in ticks, and ties some ticks to events ("stamps"). An event costs 7% of
// a launch, so a stream that we own is stamped only when someone must wait for a tick. A foreign
// stream may be gone by then, and is stamped after every call.
//
// A timeline is never freed. Once idle it may serve another stream; its ticks keep rising, so old
// marks stay finished and need no reference count.
class timeline {
 public:
  enum class binding : std::uint8_t { none, owned, closing, foreign };

  explicit timeline(int device_id) noexcept : device(device_id) {}

  const int device;
  binding bound = binding::none;
  unsigned long long stream_id = 0;
  cudaStream_t stream = nullptr;  // only while owned or closing
  bool exposed = false;           // the user has the handle, and could begin a capture unseen
  bool captured = false;  // one of our calls put it under a capture, which may have ended since
  int users = 0;          // calls in progress, which work outside the lock
  int waiters = 0;        // threads that wait on one of the events
  std::uint64_t due = 0;  // a tick to stamp before more work goes in behind it
  std::uint64_t last_free = 0;

  void bind(binding kind, unsigned long long id, cudaStream_t handle) noexcept {
    bound = kind;
    stream_id = id;
    stream = handle;
    exposed = kind == binding::foreign;
    followed_.clear();
  }

  // Saves asking CUDA, on the path of every launch.
  [[nodiscard]] bool surely_not_capturing() const noexcept { return !exposed && !captured; }

  mark advance() noexcept { return {this, ++issued_}; }
  [[nodiscard]] mark now() noexcept { return {this, issued_}; }
  [[nodiscard]] bool reached(std::uint64_t tick) const noexcept { return tick <= finished_; }
  [[nodiscard]] bool idle() const noexcept { return reached(issued_) && users + waiters == 0; }

  // Whether work given to this stream from now on is known to run after `point`.
  [[nodiscard]] bool follows(mark point) const noexcept {
    if (point.line == this || point.line->reached(point.tick)) return true;
    for (const mark known : followed_) {
      if (known.line == point.line) return point.tick <= known.tick;
    }
    return false;
  }

  void note_wait(mark point) { followed_.add(point); }

  // Records an event for everything issued so far. `handle` must not be capturing.
  CUDASAFE_OUTLINED cudaError_t stamp(cudaStream_t handle) {
    if (stamped(issued_)) return cudaSuccess;
    if (stamps_.size() >= next_poll_) poll_some();
    if (spare_.empty()) {
      const device_scope scope(device);
      cudaEvent_t event = nullptr;
      cudaError_t status = scope.status();
      if (status == cudaSuccess) status = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
      if (status != cudaSuccess) return observe(status);
      spare_.push_back(event);
    }
    const cudaError_t status = cudaEventRecord(spare_.back(), handle);
    if (status != cudaSuccess) return observe(status);
    stamps_.push_back({issued_, spare_.back()});
    spare_.pop_back();
    return cudaSuccess;
  }

  // Makes sure that an event covers `tick`, which a capture on the stream prevents.
  CUDASAFE_OUTLINED cudaError_t cover(std::uint64_t tick) {
    if (stamped(tick)) return cudaSuccess;
    if (stream == nullptr) return cudaErrorNotReady;
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    const cudaError_t status = cudaStreamIsCapturing(stream, &capture);
    if (status != cudaSuccess) return observe(status);
    return capture == cudaStreamCaptureStatusNone ? stamp(stream)
                                                  : cudaErrorStreamCaptureUnsupported;
  }

  // The earliest event that covers an unfinished `tick`, after `cover`.
  [[nodiscard]] cudaEvent_t event_for(std::uint64_t tick) const noexcept {
    std::size_t position = stamps_.size() - 1;
    while (position > 0 && stamps_[position - 1].tick >= tick) --position;
    return stamps_[position].event;
  }

  // Asks the GPU how far it has come. A query costs a third of a launch, so this bisects.
  CUDASAFE_OUTLINED void poll() {
    if (stamps_.empty() || reached(stamps_.back().tick)) return;
    const spare_captures relaxed;
    std::size_t done = 0;
    std::size_t end = stamps_.size();
    for (std::size_t probe = end - 1; done < end; probe = (done + end) / 2) {
      if (has_passed(stamps_[probe])) {
        done = probe + 1;
      } else {
        end = probe;
      }
    }
    if (done > 0) finish(stamps_[done - 1].tick);
  }

  CUDASAFE_OUTLINED void finish(std::uint64_t tick) {
    if (tick > finished_) finished_ = tick;
    if (waiters > 0) return;
    if (stamps_.empty() || !reached(stamps_[0].tick)) return;
    stamps_.erase_if([&](const stamp_record& record) {
      if (reached(record.tick)) spare_.push_back(record.event);
      return reached(record.tick);
    });
  }

 private:
  struct stamp_record {
    std::uint64_t tick;
    cudaEvent_t event;
  };

  static constexpr std::size_t poll_interval = 128;

  [[nodiscard]] bool stamped(std::uint64_t tick) const noexcept {
    return reached(tick) || (!stamps_.empty() && tick <= stamps_.back().tick);
  }

  cudaError_t observe(cudaError_t status) noexcept {
    if (ends_all_work(forget(status))) finished_ = issued_;
    return status;
  }

  bool has_passed(const stamp_record& record) noexcept {
    return reached(record.tick) || observe(cudaEventQuery(record.event)) == cudaSuccess ||
           reached(record.tick);
  }

  // Keeps the number of events in proportion to the work in flight.
  void poll_some() {
    poll();
    next_poll_ = 2 * stamps_.size() + poll_interval;
  }

  std::uint64_t issued_ = 0;
  std::uint64_t finished_ = 0;
  list<stamp_record> stamps_;
  list<cudaEvent_t> spare_;
  std::size_t next_poll_ = poll_interval;
  mark_set followed_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
