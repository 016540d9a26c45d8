// The scope object that surrounds every call that enqueues work on a stream.
#pragma once

#include <cudasafe/detail/lifetime/stream_access.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

enum class work_kind : std::uint8_t {
  kernel,          // its device must be able to access all its memory
  allocation,      // gives the GPU nothing to do, and is never captured
  initialization,  // writes new memory, which nothing else can be using
  other,
};

// The constructor checks the resources, and orders the stream after their initialization. The
// caller then enqueues its work. The destructor marks the resources as used, even if the call
// failed, since part of the work may have been enqueued. If the stream is capturing, the graph
// keeps the resources alive instead.
class submission : public stream_access {
 public:
  CUDASAFE_OUTLINED submission(const stream_handle& stream, resource_refs& used, work_kind kind,
                               source_line where)
      : stream_access(stream, where, without_entering{}), used_(used), kind_(kind) {
    try {
      bool must_prepare = false;
      enter(stream, [&](const registry_lock& state) {
        used.acquire(state, where);
        if (entered_ != nullptr) must_prepare = plan(*entered_);
        if (!state->held_by_host.empty()) refuse_if_held_by_host(*state);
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

  // Call this just before enqueuing work that touches the resources, once nothing else can refuse
  // it. It may make the stream wait for conflicting work, or throw the report of a race.
  void declare(const operation& what) {
    if (capture_.active || entered_->ordering != nullptr || sanitizer() != nullptr) [[unlikely]]
      show_to_observers(what);
  }

  [[nodiscard]] resource_refs& used() const noexcept { return used_; }
  [[nodiscard]] source_line where() const noexcept { return where_; }
  // Under capture, after `declare`: the resource that stands for all the capture's work.
  [[nodiscard]] resource& captured_work() const noexcept { return *captured_work_; }

  // Declares that this work allocates or initializes `fresh`. Every later use of it, on any stream,
  // will be ordered after this work.
  void prepares(resource& fresh) noexcept { prepared_ = &fresh; }

  // Orders this work after every earlier use of `item`, outside a capture.
  void follow_uses(resource& item) {
    mark_set awaited;
    if (const registry_lock state; true) {
      for (const mark use : item.tracking.uses) {
        if (!entered_->follows(use)) awaited.add(use);
      }
    }
    for (const mark point : awaited)
      require(order_after(*entered_, stream_, point), "ordering one stream after another", where_);
  }

  // Declares that another library, such as NCCL, will enqueue the work later from a thread of its
  // own. The resources then also count as used by the stream's next call.
  void continues_later() noexcept { continues_ = true; }

 private:
  // Requires the lock. Takes an event if one must follow this work, and returns whether `prepare`
  // must run before the work is enqueued.
  bool plan(timeline& line) {
    bool must_prepare = !line.pending_enqueue_refs.empty();
    if (kind_ == work_kind::allocation) {
      must_prepare |= line.small_frees != nullptr || !line.reusable.empty();
    } else if (kind_ != work_kind::initialization) {
      // Record a due event first. An initialization is exempt: unless it has to wait for something
      // it is short, so the event can come after it.
      must_prepare |= line.event_due != 0;
    }
    // An observer needs to wait for this work, or ask about it, apart from any that follows.
    // Automatic ordering records its events later, unless a raw capture could prevent that.
    const bool observed = (line.ordering != nullptr && line.exposed) || sanitizer() != nullptr;
    bool needs_event =
        line.bound == timeline::binding::foreign || (observed && kind_ != work_kind::allocation);
    for (const resource_refs::entry& held : used_.entries()) {
      resource& item = *held.item;
      item.tracking.ready.drop_completed();
      for (const mark point : item.tracking.ready) must_prepare |= !line.follows(point);
      must_prepare |= item.history != nullptr;
      // The host will wait for this work, and an event recorded later would make it wait for later
      // work too.
      needs_event |= item.host_visible || item.has_callbacks;
    }
    exposed_ = line.exposed;
    if (needs_event) event_ = &line.take_event();
    return must_prepare;
  }

  // Requires the lock.
  CUDASAFE_COLD void refuse_if_held_by_host(registry& state) {
    traversal walk(state);
    const auto refuse_if_used = [&](const resource& user) {
      for (const resource_refs::entry& held : used_.entries()) {
        if (held.item == &user)
          fail("with_host is using the buffer; pass it to the GPU after that returns", {}, where_);
      }
      return true;
    };
    for (resource* buffer : state.held_by_host)
      walk.from(*buffer, &resource_tracking::holders, refuse_if_used);
  }

  CUDASAFE_OUTLINED void show_to_observers(const operation& what) {
    if (capture_.active) add_captured_accesses();
    if (entered_ != nullptr && entered_->ordering != nullptr)
      observed_[0] = &entered_->ordering->before(*this, what);
    if (sanitizer() != nullptr) observed_[1] = &sanitizer()->before(*this, what);
  }

  void tell_observers(mark point) const noexcept {
    for (observed_work* observed : observed_) {
      if (observed != nullptr) observed->enqueued(*this, point);
    }
  }

  // Records a due event, and orders the stream after the initialization of each resource.
  CUDASAFE_OUTLINED void prepare(timeline& line) {
    if (kind_ == work_kind::allocation) return prepare_to_allocate(line);
    mark_set awaited;
    bool event_due = false;
    if (const registry_lock state; true) {
      event_due = line.event_due != 0 || line.last_ordered != 0;
      std::swap(earlier_refs_, line.pending_enqueue_refs);
      for (const resource_refs::entry& held : used_.entries()) {
        awaited.add(held.item->tracking.ready);
        if (held.item->history != nullptr && kind_ != work_kind::initialization)
          held.item->history->incomplete.store(true);
      }
    }
    if (event_due) require(record_progress(line, stream_), "recording an event", where_);
    for (const mark point : awaited)
      require(order_after(line, stream_, point), "ordering one stream after another", where_);
  }

  // Lets this allocation reuse the memory of the stream's destroyed buffers.
  void prepare_to_allocate(timeline& line) const {
    release_loop::run(free_small_blocks(line, stream_), deleters::deferred, &line);
    reuse_freed_memory(line, stream_);
  }

  // Gives back what `plan` and `prepare` took from the timeline, when `end` will not run.
  CUDASAFE_COLD void abandon() noexcept {
    if (entered_ == nullptr) return;
    const registry_lock state;
    if (event_ != nullptr) entered_->drop_event(*std::exchange(event_, nullptr));
    for (resource* item : earlier_refs_) entered_->pending_enqueue_refs.push_back(item);
  }

  void end(timeline& line) noexcept {
    const mark point = line.advance();
    tell_observers(point);
    if (prepared_ != nullptr && sanitizer() != nullptr) sanitizer()->initialized(*prepared_, point);
    const cudaError_t status = event_ != nullptr ? record_on(line, stream_, *event_) : cudaSuccess;
    const bool recorded = event_ != nullptr && status == cudaSuccess;
    // If the event could not be recorded, a foreign stream cannot be waited for later, so
    // synchronize it now.
    const bool finished = event_ != nullptr && !recorded && wait_if_foreign(line);
    // Record the initialization's event now. The user has the stream's handle, and could begin a
    // capture, which would make that impossible.
    if (event_ == nullptr && prepared_ != nullptr && exposed_) record_progress(line, stream_);

    resource* unreferenced = nullptr;
    bool must_poll = false;
    if (const registry_lock state; true) {
      if (recorded) must_poll = line.add_event(*event_, point.tick);
      if (event_ != nullptr && !recorded) line.drop_event(*event_);
      if (finished) line.finish(point.tick);
      note_uses(point);
      for (resource* item : earlier_refs_) registry::drop_reference(*item, unreferenced);
      used_.release(state, unreferenced);
      --line.calls;
      entered_ = nullptr;
    }
    if (must_poll) poll(line, probes::one);
    release_loop::run(unreferenced, deleters::deferred, &line);
  }

  // Requires the lock.
  void note_uses(mark point) {
    timeline& line = *point.line;
    if (observed_[0] != nullptr) line.last_ordered = point.tick;
    for (const resource_refs::entry& held : used_.entries()) {
      held.item->tracking.uses.add(point);
      if (!continues_) continue;
      ++held.item->tracking.references;
      ++held.item->tracking.pending_enqueues;
      line.pending_enqueue_refs.push_back(held.item);
    }
    for (resource* item : earlier_refs_) {
      item->tracking.uses.add(point);
      --item->tracking.pending_enqueues;
    }
    if (prepared_ == nullptr) return;
    resource_tracking& fresh = prepared_->tracking;
    fresh.uses.add(point);
    fresh.ready.add(point);
    if (kind_ == work_kind::allocation) {
      fresh.allocated_on = &line;
      fresh.allocated_key = line.key;
    }
    if (!line.has_event_for(point.tick) && line.event_due < point.tick) line.event_due = point.tick;
  }

  CUDASAFE_COLD bool wait_if_foreign(timeline& line) const noexcept {
    if (const registry_lock state; line.bound != timeline::binding::foreign) return false;
    const relaxed_capture_guard relaxed;
    const cudaError_t status = line.context.observe(cudaStreamSynchronize(stream_));
    report_if_failed(status, "waiting for a stream that could not be tracked");
    return !ends_all_work(status);
  }

  CUDASAFE_COLD void begin_captured() {
    resource& contents = *add_to_capture().contents;
    mark_set initializations;
    bool has_history = false;
    if (const registry_lock state; true) {
      for (const resource_refs::entry& held : used_.entries()) {
        resource& item = *held.item;
        link_once(contents, item);
        if (contents.tracking.launches_untracked) initializations.add(item.tracking.ready);
        if (item.history == nullptr) continue;
        if (item.history->capture_id != capture_.id) item.history->incomplete.store(true);
        has_history = true;
      }
    }
    if (has_history) start_.read(stream_);
    // A graph_exec waits for the initialization of its buffers when it is launched. A foreign graph
    // would not, so the host waits now.
    for (const mark point : initializations)
      require(try_wait(point), "waiting for the GPU", where_);
  }

  CUDASAFE_COLD void add_captured_accesses() {
    capture_record& capture = join_capture();
    const registry_lock state;
    if (capture.work == nullptr) {
      capture.work = new resource;
      link_once(*capture.contents, *capture.work);
      --capture.work->tracking.references;
    }
    captured_work_ = capture.work;
    if (!capture.contents->tracking.launches_untracked) used_.add_accesses_to(state, *capture.work);
  }

  CUDASAFE_COLD void end_captured() noexcept {
    if (event_ != nullptr) abandon();
    tell_observers({});
    const resource* previous = nullptr;
    for (const resource_refs::entry& held : used_.entries()) {
      if (held.item->history == nullptr || std::exchange(previous, held.item) == held.item)
        continue;
      if (continues_) held.item->history->incomplete.store(true);
      held.item->history->add_use(start_, stream_);
      if (held.item == prepared_) held.item->history->note_initialized(stream_);
    }
  }

  resource_refs& used_;
  work_kind kind_;
  bool exposed_ = false;
  bool continues_ = false;
  tick_event* event_ = nullptr;  // to be recorded right after the work
  resource* prepared_ = nullptr;
  resource* captured_work_ = nullptr;
  observed_work* observed_[2] = {};  // by automatic ordering, and by the sanitizer
  capture_frontier start_;           // read under capture, if a resource has a history
  list<resource*> earlier_refs_;     // references from earlier calls: see continues_later
};

// Implements unsafe::release. Orders `stream` after every use of the block, and stops the library
// from freeing its memory.
CUDASAFE_COLD inline void disown(const stream_handle& stream, resource& block, source_line where) {
  const stream_access access(stream, where);
  access.refuse_capture("a buffer cannot be released under capture");
  mark_set uses;
  if (const registry_lock state; true) {
    if (block.context == nullptr || block.taken_from != nullptr || !block.tracking.kept.empty()) {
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
