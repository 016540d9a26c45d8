// The bracket around every call that gives work to a stream.
#pragma once

#include <cudasafe/detail/lifetime/stream_access.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

enum class work_kind : std::uint8_t {
  kernel,          // needs all its memory within its device's reach
  allocation,      // gives the GPU nothing to do, and is never captured
  initialization,  // writes new memory, which nothing else can be using
  other,
};

// Construction checks the resources and orders the stream after their initialization. Destruction
// marks them as used, even if the call failed, since it may have enqueued a part. If the stream is
// capturing, the graph keeps the resources instead.
class submission : public stream_access {
 public:
  CUDASAFE_OUTLINED submission(const stream_handle& stream, resource_refs& used, work_kind kind,
                               source_line where)
      : stream_access(stream, where, unentered{}), used_(used), kind_(kind) {
    try {
      bool must_prepare = false;
      enter(stream, [&](const registry_lock& state) {
        used.acquire(state, where);
        if (entered_ != nullptr) must_prepare = plan(*entered_);
      });
      if (kind == work_kind::kernel) used.require_reachable(stream.device, where);
      if (capture_.active) {
        if (kind != work_kind::allocation) begin_captured();
      } else if (must_prepare) {
        prepare(*entered_);
      }
    } catch (...) {
      abandon();
      throw;
    }
  }

  CUDASAFE_OUTLINED ~submission() {
    if (capture_.active) {
      end_captured();
    } else {
      end(*entered_);
    }
  }

  // Every later use of `fresh`, on any stream, must follow this work.
  void prepares(resource& fresh) noexcept { prepared_ = &fresh; }

  // The library that was called will enqueue the work later, from a thread of its own. The
  // resources then also count as used by the stream's next call.
  void continues_later() noexcept { continues_ = true; }

 private:
  // Under the lock. Returns whether anything must be done before the work is enqueued.
  bool plan(timeline& line) {
    bool must_prepare = !line.awaiting_work.empty();
    if (kind_ == work_kind::allocation) {
      must_prepare |= line.small_frees != nullptr || !line.reusable.empty();
    } else if (kind_ != work_kind::initialization) {
      // An initialization that waits for nothing is short, so a due event can come after it.
      must_prepare |= line.due != 0;
    }
    bool needs_event = line.bound == timeline::binding::foreign;
    for (const resource_refs::entry& held : used_.entries()) {
      resource& item = *held.item;
      item.tracking.ready.drop_completed();
      for (const mark point : item.tracking.ready) must_prepare |= !line.follows(point);
      must_prepare |= item.history != nullptr;
      // A later event would make the host wait for later work too.
      needs_event |= item.host_visible || item.has_callbacks;
    }
    exposed_ = line.exposed;
    if (needs_event) event_ = &line.take_event();
    return must_prepare;
  }

  CUDASAFE_OUTLINED void prepare(timeline& line) {
    if (kind_ == work_kind::allocation) return prepare_to_allocate(line);
    mark_set awaited;
    bool due = false;
    if (const registry_lock state; true) {
      due = line.due != 0;
      std::swap(earlier_, line.awaiting_work);
      for (const resource_refs::entry& held : used_.entries()) {
        awaited.add(held.item->tracking.ready);
        if (held.item->history != nullptr && kind_ != work_kind::initialization)
          held.item->history->incomplete.store(true);
      }
    }
    if (due) require(record_progress(line, stream_), "recording an event", where_);
    for (const mark point : awaited)
      require(order_after(line, stream_, point), "ordering one stream after another", where_);
  }

  // Makes the memory of this stream's destroyed buffers available to it.
  void prepare_to_allocate(timeline& line) const {
    release_loop::run(free_small_blocks(line, stream_), deleters::deferred, &line);
    reuse_freed_memory(line, stream_);
  }

  CUDASAFE_COLD void abandon() noexcept {
    if (entered_ == nullptr) return;
    const registry_lock state;
    if (event_ != nullptr) entered_->drop_event(*std::exchange(event_, nullptr));
    for (resource* item : earlier_) entered_->awaiting_work.push_back(item);
  }

  void end(timeline& line) noexcept {
    const mark point = line.advance();
    const cudaError_t status = event_ != nullptr ? record_on(line, stream_, *event_) : cudaSuccess;
    const bool recorded = event_ != nullptr && status == cudaSuccess;
    // A foreign stream that got no event is out of reach later, so wait for it now.
    const bool finished = event_ != nullptr && !recorded && wait_if_foreign(line);
    // The user could begin a capture before anyone needs the event, and so prevent it.
    if (event_ == nullptr && prepared_ != nullptr && exposed_) record_progress(line, stream_);

    resource* unreferenced = nullptr;
    bool must_poll = false;
    if (const registry_lock state; true) {
      if (recorded) must_poll = line.add_event(*event_, point.tick);
      if (event_ != nullptr && !recorded) line.drop_event(*event_);
      if (finished) line.finish(point.tick);
      note_uses(point);
      for (resource* item : earlier_) registry::drop_reference(*item, unreferenced);
      used_.release(state, unreferenced);
      --line.calls;
      entered_ = nullptr;
    }
    if (must_poll) poll(line, probes::one);
    release_loop::run(unreferenced, deleters::deferred, &line);
  }

  // Under the lock.
  void note_uses(mark point) {
    timeline& line = *point.line;
    for (const resource_refs::entry& held : used_.entries()) {
      held.item->tracking.uses.add(point);
      if (!continues_) continue;
      ++held.item->tracking.references;
      ++held.item->tracking.awaited_calls;
      line.awaiting_work.push_back(held.item);
    }
    for (resource* item : earlier_) {
      item->tracking.uses.add(point);
      --item->tracking.awaited_calls;
    }
    if (prepared_ == nullptr) return;
    resource_tracking& fresh = prepared_->tracking;
    fresh.uses.add(point);
    fresh.ready.add(point);
    if (kind_ == work_kind::allocation) fresh.allocated_on = &line;
    if (!line.has_event_for(point.tick) && line.due < point.tick) line.due = point.tick;
  }

  CUDASAFE_COLD bool wait_if_foreign(timeline& line) const noexcept {
    if (const registry_lock state; line.bound != timeline::binding::foreign) return false;
    const relaxed_capture_guard relaxed;
    const cudaError_t status = line.context.observe(cudaStreamSynchronize(stream_));
    swallow(status, "waiting for a stream that could not be tracked");
    return !ends_all_work(status);
  }

  CUDASAFE_COLD void begin_captured() {
    resource& contents = *add_to_capture().contents;
    mark_set unseen_ready;
    bool has_history = false;
    if (const registry_lock state; true) {
      for (const resource_refs::entry& held : used_.entries()) {
        resource& item = *held.item;
        link_once(contents, item);
        if (contents.tracking.uses_unseen) unseen_ready.add(item.tracking.ready);
        if (item.history == nullptr) continue;
        if (item.history->capture_id != capture_.id) item.history->incomplete.store(true);
        has_history = true;
      }
    }
    if (has_history) start_.read(stream_);
    // Our own exec waits for initialization when it is launched. A foreign one would not.
    for (const mark point : unseen_ready) require(try_wait(point), "waiting for the GPU", where_);
  }

  CUDASAFE_COLD void end_captured() noexcept {
    if (event_ != nullptr) abandon();
    for (const resource_refs::entry& held : used_.entries()) {
      if (held.item->history == nullptr) continue;
      if (continues_) held.item->history->incomplete.store(true);
      held.item->history->add_use(start_, stream_);
      if (held.item == prepared_) held.item->history->note_initialized(stream_);
    }
  }

  resource_refs& used_;
  work_kind kind_;
  bool exposed_ = false;
  bool continues_ = false;
  tick_event* event_ = nullptr;  // to record right behind the work
  resource* prepared_ = nullptr;
  capture_frontier start_;   // under capture, if some resource has a history
  list<resource*> earlier_;  // see continues_later
};

// Orders `stream` after every use of the block, and hands its memory over to the caller.
CUDASAFE_COLD inline void disown(const stream_handle& stream, resource& block, source_line where) {
  const stream_access access(stream, where);
  access.refuse_capture("a buffer cannot be released under capture");
  mark_set uses;
  if (const registry_lock state; true) {
    if (block.context == nullptr || !block.tracking.kept.empty()) {
      fail(
          "only a buffer that cudasafe allocated, and whose elements hold no views, can be "
          "released",
          {}, where);
    }
    if (block.tracking.references > 1) {
      fail("a graph or another buffer still refers to the buffer",
           {{"references", block.tracking.references - 1}}, where);
    }
    uses.add(block.tracking.uses);
  }
  for (const mark point : uses) {
    require(order_after(*access.line(), access.stream(), point),
            "ordering one stream after another", where);
  }
  if (block.rule == disposal::in_stream_order) block.rule = disposal::at_once;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
