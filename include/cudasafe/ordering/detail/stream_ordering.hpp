// Makes work on an auto_order stream wait for the conflicting work on the others.
#pragma once

#include <cudasafe/detail/hazards/access_history.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class stream_ordering final : public work_observer {
 public:
  static constexpr process_part part = process_part::stream_ordering;

  static work_observer& instance() { return process_state<stream_ordering>(); }

  observed_work& before(submission& work, const operation& what) override {
    // Nothing here starts another call, so each thread can reuse its lists.
    thread_local footprint reached;
    reached.read(work.used(), what.kind);
    std::shared_ptr<work_record> record = work_record::of(work, what);
    std::vector<std::shared_ptr<work_record>> conflicts;
    const bool needs_event = add(work, reached, record, conflicts);
    try {
      if (needs_event)
        require(record_progress(*work.line(), work.stream()), "recording an event", work.where());
      for (const std::shared_ptr<work_record>& earlier : conflicts) wait_for(*earlier, work);
    } catch (...) {
      record->enqueued(work, work.line() != nullptr ? work.line()->advance() : mark{});
      throw;
    }
    if (std::uint64_t& outermost = this_thread().outermost_work; outermost == 0) {
      outermost = record->number;
      record->then = [](const work_record&, const submission&) noexcept {
        this_thread().outermost_work = 0;
      };
    }
    return work_record::keep_until_enqueued(std::move(record));
  }

 private:
  struct note final : resource_note {
    access_history history;
    std::unique_ptr<graph_histories> in_capture;
  };

  struct stream_note final : resource_note {
    std::weak_ptr<work_record> last_work;
  };

  access_history& history_of(resource& item, const submission& work) {
    if (work.line() != nullptr)
      return item.is_foreign ? foreign_ : note_in<note>(item.ordering_note).history;
    note& capture = note_in<note>(work.captured_work().ordering_note);
    if (!capture.in_capture) capture.in_capture = std::make_unique<graph_histories>();
    return capture.in_capture->of(item);
  }

  // Finding the conflicts and adding the accesses are one step, so that of two threads' conflicting
  // work, one always sees the other.
  //
  // Returns whether the stream's previous work needs an event, so that others can wait for it and
  // not for this. It does not if this work has replaced it in every history, as in a loop.
  bool add(const submission& work, const footprint& reached,
           const std::shared_ptr<work_record>& record,
           std::vector<std::shared_ptr<work_record>>& conflicts) {
    const scoped_lock lock(mutex_);
    record->number = ++count_;
    const auto note_conflict = [&](const access_history::entry& earlier, bool /*certain*/) {
      if (conflicts.empty() || conflicts.back() != earlier.work) conflicts.push_back(earlier.work);
    };
    for (const resource_access& next : reached.accesses)
      history_of(*next.item, work).for_each_conflict(next.touched, record->lane, note_conflict);
    const auto is_over = [&](const work_record& earlier) {
      return work.line() != nullptr && is_known_to_have_ended(earlier.point());
    };
    for (const resource_access& next : reached.accesses)
      history_of(*next.item, work).add(next.touched, record, is_over);
    if (work.line() == nullptr) return false;
    std::weak_ptr<work_record>& last = note_in<stream_note>(work.line()->ordering_note).last_work;
    const bool needs_event = !last.expired();
    last = record;
    return needs_event;
  }

  static void wait_for(const work_record& earlier, const submission& work) {
    // Another thread may still be enqueuing it. Inside an `enqueue` function, work that began after
    // that call may itself be waiting for the call to end.
    const std::uint64_t outermost = this_thread().outermost_work;
    if (outermost != 0 && earlier.number >= outermost && !earlier.is_enqueued()) return;
    while (!earlier.is_enqueued()) pause_briefly();
    constexpr const char* operation = "ordering one stream after another";
    if (work.line() != nullptr)
      return require(order_after(*work.line(), work.stream(), earlier.point()), operation,
                     work.where());
    for (const std::uint64_t word : earlier.nodes.nodes()) {
      cudaGraphNode_t node = pointer_in<CUgraphNode_st>(word);
      capture_frontier now;
      now.read(work.stream());
      if (earlier.nodes.precedes(now)) return;
      require(CUDASAFE_CUDA13_NAME(cudaStreamUpdateCaptureDependencies, _v2)(
                  work.stream(), &node, nullptr, 1, cudaStreamAddCaptureDependencies),
              operation, work.where());
    }
  }

  mutex mutex_;  // guards every ordering_note too
  std::uint64_t count_ = 0;
  access_history foreign_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
