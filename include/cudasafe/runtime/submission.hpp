// The bracket around every call that gives work to a stream.
#pragma once

#include <cudasafe/runtime/captures.hpp>
#include <cudasafe/runtime/holds.hpp>
#include <cudasafe/runtime/waiting.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

enum class work_kind : std::uint8_t {
  kernel,  // needs all its memory within its device's reach
  other,
};

// Construction checks the resources and orders the stream after their first contents. Destruction
// marks them as used, even if the call failed, since it may have enqueued a part. If the stream is
// capturing, the graph keeps the resources instead.
class submission {
 public:
  submission(const stream_handle& stream, holds& used, work_kind kind, source_line where)
      : scope_(stream.device < 0 ? 0 : stream.device), stream_(stream.native), used_(used) {
    mark_set unseen_ready;
    {
      const ledger_lock books;
      require_alive(stream, where);
      require(scope_.status(), "selecting a device", where, {{"device", stream.device}});
      used.acquire(where);
      if (kind == work_kind::kernel) used.require_reachable(*books, stream.device, where);
      capture_ = capture_on(stream, where);
      if (!capture_.active) {
        begin(timeline_of(*books, stream, where), where);
        return;
      }
      resource& contents = contents_of(*books, capture_, where);
      contents_ = &contents;
      exceptions_ = std::uncaught_exceptions();
      for (const holds::entry& held : used.entries()) contents.keep(*held.item);
      if (contents.uses_unseen) unseen_ready.add(contents.ready);
    }
    // Our own exec waits for first contents when it is launched. A foreign one would not.
    wait_for(unseen_ready, where);
  }

  submission(const submission&) = delete;
  submission& operator=(const submission&) = delete;

  ~submission() {
    if (line_ == nullptr) {
      // The capture's own thread also counts errors; this sees other threads', and the user's own.
      if (std::uncaught_exceptions() == exceptions_) return;
      const ledger_lock books;
      contents_->spoilt = true;
      return;
    }
    const mark point = note_uses();
    if (point.line == nullptr) return;
    // A foreign stream that could not be stamped is out of reach later, so wait for it now.
    const spare_captures relaxed;
    swallow(cudaStreamSynchronize(stream_), "waiting for a stream that could not be tracked");
    const ledger_lock books;
    line_->finish(point.tick);
    --line_->users;
  }

  [[nodiscard]] cudaStream_t stream() const noexcept { return stream_; }
  [[nodiscard]] const capture_state& capture() const noexcept { return capture_; }
  // Null under capture.
  [[nodiscard]] timeline* line() const noexcept { return line_; }

  void refuse_capture(const char* rule, source_line where) const {
    if (capture_.active) fail(rule, {}, where);
  }

  // Every later use of `fresh`, on any stream, must follow this work.
  void prepares(resource& fresh) noexcept { prepared_ = &fresh; }

  // Has an event put right behind this work.
  void stamp_after() noexcept { stamp_ = true; }

 private:
  void begin(timeline& line, source_line where) {
    if (line.due != 0) {
      require(line.cover(line.due), "recording an event", where);
      line.due = 0;
    }
    for (const holds::entry& held : used_.entries()) {
      for (const mark point : held.item->ready) order_after({&line, stream_}, point, where);
      for (atomic<unsigned long long>* listener : held.item->listeners)
        listener->store(line.stream_id);
    }
    ++line.users;
    line_ = &line;
  }

  // Returns the work's mark if the caller must wait for it.
  mark note_uses() noexcept {
    const ledger_lock books;
    const mark point = line_->advance();
    const bool foreign = line_->bound == timeline::binding::foreign;
    bool stamp = stamp_ || foreign;
    for (const holds::entry& held : used_.entries()) {
      held.item->uses.add(point);
      // A later stamp would make the host wait for later work too.
      stamp = stamp || held.item->host_visible;
    }
    if (prepared_ != nullptr) {
      prepared_->uses.add(point);
      prepared_->ready.add(point);
      line_->due = point.tick;
      stamp = stamp || line_->exposed;
    }
    const cudaError_t status = stamp ? line_->stamp(stream_) : cudaSuccess;
    used_.release(*books);
    if (status != cudaSuccess && foreign) return point;
    --line_->users;
    return {};
  }

  device_scope scope_;
  cudaStream_t stream_;
  holds& used_;
  capture_state capture_;
  resource* contents_ = nullptr;  // under capture
  int exceptions_ = 0;
  timeline* line_ = nullptr;
  resource* prepared_ = nullptr;
  bool stamp_ = false;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
