// The scope object that surrounds every call that the user makes on a stream.
#pragma once

#include <cudasafe/detail/lifetime/captures.hpp>
#include <cudasafe/detail/lifetime/resource_refs.hpp>
#include <cudasafe/detail/lifetime/stream_handle.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Makes the stream's context current, keeps the stream from being destroyed, and finds its
// timeline or its capture.
class stream_access {
 public:
  stream_access(const stream_handle& stream, source_line where)
      : stream_access(stream, where, without_entering{}) {
    enter(stream, [](const registry_lock& /*held*/) {});
  }
  stream_access(const stream_access&) = delete;
  stream_access& operator=(const stream_access&) = delete;

  CUDASAFE_OUTLINED ~stream_access() {
    // An exception that leaves this call makes the capture fail. The capturing thread also counts
    // the library's errors, but only this sees those on other threads, and the user's own
    // exceptions.
    const bool fails_capture = record_ != nullptr && std::uncaught_exceptions() != exceptions_;
    if (entered_ == nullptr && !fails_capture) return;
    const registry_lock state;
    if (fails_capture) record_->contents->tracking.capture_failed = true;
    if (entered_ != nullptr) --entered_->calls;
    if (exclusive_) entered_->exclusive = false;
  }

  [[nodiscard]] cudaStream_t stream() const noexcept { return stream_; }
  [[nodiscard]] const capture_state& capture() const noexcept { return capture_; }

  // The stream's timeline, or null under capture.
  [[nodiscard]] timeline* line() const noexcept { return capture_.active ? nullptr : entered_; }

  // Throws `rule` under capture. Otherwise returns the stream's timeline.
  timeline& refuse_capture(const char* rule) const {
    if (capture_.active) fail(rule, {}, where_);
    return *entered_;
  }

  // Whether only its owner refers to `item`, and the stream is ordered after every use of it.
  [[nodiscard]] bool follows_all_of(const resource& item) const {
    const registry_lock state;
    if (line() == nullptr || item.tracking.references > 1) return false;
    for (const mark use : item.tracking.uses) {
      if (!line()->follows(use)) return false;
    }
    return true;
  }

  // Requires a capture. Returns its record. From here on, an exception from this call makes the
  // whole capture fail.
  CUDASAFE_COLD capture_record& join_capture() {
    if (record_ != nullptr) return *record_;
    record_ = &record_of(capture_, where_);
    exceptions_ = std::uncaught_exceptions();
    return *record_;
  }

  // Like `join_capture`, for a call that adds work to the graph.
  CUDASAFE_COLD capture_record& add_to_capture() {
    capture_record& record = join_capture();
    const thread_state& thread = this_thread();
    if (thread.body_contents == record.contents && thread.body_capture != capture_.id) {
      fail(
          "inside an if or while body, work for an outer recorder or stream would run once, "
          "whatever the condition; use the body's recorder, or a fork of it",
          {}, where_);
    }
    return record;
  }

  // Call this before the stream enters a capture. It records an event for the work so far, which is
  // impossible during the capture. Returns false if other calls are using the stream.
  CUDASAFE_COLD bool prepare_for_capture() {
    bool alone = false;
    for (;; pause_briefly()) {
      const registry_lock state;
      if (!exclusive_) exclusive_ = !std::exchange(entered_->exclusive, true);
      entered_->captured = true;
      alone = entered_->calls == 1;
      if (exclusive_ && entered_->loans == 0) break;
    }
    require(record_progress(*entered_, stream_), "recording an event", where_);
    return alone;
  }

 protected:
  struct without_entering {};

  // A constructor that delegates to this one runs the destructor if it throws.
  stream_access(const stream_handle& stream, source_line where, without_entering /*tag*/)
      : guard_(context_of(stream, where), where), stream_(stream.native), where_(where) {}

  // Finds the stream's timeline, and counts this call in it. `also` runs under the same lock, so
  // that a launch takes the lock only once before it starts.
  template <std::invocable<const registry_lock&> Also>
  void enter(const stream_handle& stream, Also also) {
    const unsigned long long id = stream.owned == nullptr ? identify_foreign() : 0;
    bool may_be_captured = false;
    for (;; prepare_to_retry(stream, id)) {
      const registry_lock state;
      if (!try_enter(state, stream, id)) continue;
      may_be_captured = stream.owned != nullptr && !entered_->surely_not_capturing();
      also(state);
      break;
    }
    if (may_be_captured) look_for_capture();
  }

  context_guard guard_;
  cudaStream_t stream_;
  source_line where_;
  timeline* entered_ = nullptr;  // the timeline whose `calls` counts this call
  capture_state capture_;

 private:
  // Returns a foreign stream's id, or 0 if it is capturing, because asking for the id would
  // invalidate the capture.
  CUDASAFE_OUTLINED unsigned long long identify_foreign() {
    capture_ = capture_on(stream_, where_);
    unsigned long long id = 0;
    if (!capture_.active)
      require(process_state<known_contexts>().stream_id(stream_, &id), "identifying a stream",
              where_);
    return id;
  }

  CUDASAFE_OUTLINED bool try_enter(const registry_lock& state, const stream_handle& stream,
                                   unsigned long long id) {
    if (capture_.active) return true;
    require_alive(state, stream, where_);
    timeline* line = stream.owned;
    if (line == nullptr)
      line = pointer_in<timeline>(state->timelines_of(*stream.context).streams.by_key.get(id));
    unknown_ = line == nullptr;
    if (line == nullptr || line->exclusive) return false;
    ++line->calls;
    entered_ = line;
    return true;
  }

  // Runs after `try_enter` has failed: gives a new foreign stream its timeline, or else waits for
  // the thread that has exclusive use of the stream.
  CUDASAFE_COLD void prepare_to_retry(const stream_handle& stream, unsigned long long id) const {
    if (unknown_) {
      add_foreign_stream(*stream.context, id);
    } else {
      pause_briefly();
    }
  }

  CUDASAFE_OUTLINED void look_for_capture() {
    capture_ = capture_on(stream_, where_);
    const registry_lock state;
    if (capture_.active || entered_->calls == 1) entered_->captured = capture_.active;
  }

  capture_record* record_ = nullptr;
  int exceptions_ = 0;
  bool exclusive_ = false;
  bool unknown_ = false;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
