// Finds races between work on different streams, and between that work and the host.
#pragma once

#include <cudasafe/detail/sanitizer/device_sync_witness.hpp>
#include <cudasafe/detail/sanitizer/graph_races.hpp>
#include <cudasafe/detail/sanitizer/happens_before.hpp>
#include <cudasafe/detail/sanitizer/host_writes.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Locks are taken in this order: that of `host_writes`, then `mutex_`, then the registry's.
class stream_races {
 public:
  // Checks work that is about to be enqueued, and returns its reports. Unless there are some and
  // the program `stops` at them, the work is added.
  std::vector<std::string> add(submission& work, const std::shared_ptr<work_record>& record,
                               bool stops) {
    footprint reached;
    reached.read(work.used(), record->what.kind);
    if (const scoped_lock lock(mutex_); true) record->number = order_.next_number();
    if (work.line() == nullptr) {
      capture_frontier start;
      start.read(work.stream());
      return graph_of(work.captured_work()).add_captured(reached, start, record, stops);
    }
    record->stream_made_at = work.line()->made_at;
    record->auto_ordered = work.line()->ordering != nullptr;
    record->escapes = !witnesses_.check(work.line()->context, record->number);

    std::vector<std::string> reports;
    vector_clock awaited;
    for (const operation_race& race : find_unordered(work, reached, *record, awaited)) {
      if (!reports.empty() || may_have_waited_unseen(*race.earlier.work, *race.later.item))
        continue;
      reports.push_back(race.text(*record, operation_race::place::streams));
    }
    if (!reports.empty() && stops) return reports;
    watch_host_writes(reached, record, work.stream());
    const scoped_lock lock(mutex_);
    order_.clock_of(*work.line()).join(awaited);
    const auto is_over = [&](const work_record& other) {
      return order_.host_has_seen(other.point());
    };
    for (const resource_access& next : reached.accesses)
      history_of(*next.item).add(next.touched, record, is_over);
    return reports;
  }

  void enqueued(const work_record& record, const submission& work) {
    if (work.line() == nullptr) return;
    const bool waited = may_have_waited_for_stream(record, work);
    const scoped_lock lock(mutex_);
    const mark point = record.point();
    if (waited) order_.host_may_have_seen(point);
    if (record.escapes || point.line->has_raw_calls.load()) order_.escape(point);
    for (const resource_refs::entry& held : work.used().entries()) {
      if (held.item->has_callbacks) callbacks_.add(point);
      // CUDA runs the launches of one exec one after another, whatever their streams.
      if (record.what.kind == operation_kind::graph) order_.join(note_of(*held.item).clock, point);
    }
  }

  void initialized(resource& fresh, mark point) {
    const scoped_lock lock(mutex_);
    order_.join(note_of(fresh).clock, point);
  }

  void recorded(resource& event, timeline& line) {
    const scoped_lock lock(mutex_);
    note& state = note_of(event);
    state.clock = {};
    order_.join(state.clock, line.now());
    if (state.exposed) order_.escape(state.clock);
  }

  void awaited(resource& event, timeline& line) {
    const scoped_lock lock(mutex_);
    vector_clock& clock = order_.clock_of(line);
    follow(clock, note_of(event));
    if (line.has_raw_calls.load()) order_.escape(clock);
  }

  void exposed(timeline& line) {
    const scoped_lock lock(mutex_);
    order_.escape(line.now());
  }

  void exposed(resource& event) {
    const scoped_lock lock(mutex_);
    note_of(event).exposed = true;
    order_.escape(note_of(event).clock);
  }

  void host_reached(mark point) {
    const scoped_lock lock(mutex_);
    order_.host_saw(point);
  }

  void host_reached(resource& event) {
    const scoped_lock lock(mutex_);
    order_.host_saw(note_of(event).clock);
  }

  // `uses` leaves out work that was already known to have finished, so the history counts too.
  void host_reached(resource& buffer, const mark_set& uses) {
    const scoped_lock lock(mutex_);
    for (const mark point : uses) order_.host_saw(point);
    for (const access_history::entry& use : history_of(buffer).entries()) {
      if (use.work->is_enqueued()) order_.host_saw(use.work->point());
    }
  }

  void lent_to_host(resource& buffer) {
    const scoped_lock lock(mutex_);
    note_of(buffer).lent_by = &host_;
  }

  // Call this after a wait of the host's.
  void compare_host_snapshots() {
    finish_watching([&](const host_snapshot& snapshot) {
      const scoped_lock lock(mutex_);
      return snapshot.work->is_enqueued() && order_.host_has_seen(snapshot.work->point());
    });
  }

  void take_found_host_writes(std::vector<std::string>& reports) { host_.take_reports(reports); }

  void add_node(resource& graph, cudaGraph_t parent, resource& holder,
                std::shared_ptr<work_record> work) {
    if (const scoped_lock lock(mutex_); true) work->number = order_.next_number();
    work->tick.store(work->number);
    graph_of(graph).add_node(parent, holder, std::move(work));
  }

  graph_races& graph_of(resource& graph) {
    const scoped_lock lock(mutex_);
    std::unique_ptr<graph_races>& races = note_of(graph).graph;
    if (!races) races = std::make_unique<graph_races>();
    return *races;
  }

 private:
  struct note final : resource_note {
    note() = default;
    ~note() override {
      if (lent_by == nullptr) return;
      lent_by->finish(
          [&](const host_snapshot& each) { return each.access.item->sanitizer_note == this; },
          [](const host_snapshot& /*each*/) { return false; });
    }

    access_history history;
    // What every use comes after: a buffer's initialization, an event's recording, or an exec's
    // last launch.
    vector_clock clock;
    bool exposed = false;            // an event whose handle the user has
    host_writes* lent_by = nullptr;  // set once the host has a span of the buffer
    std::unique_ptr<graph_races> graph;
  };

  static note& note_of(resource& item) { return note_in<note>(item.sanitizer_note); }

  access_history& history_of(resource& item) {
    return item.is_foreign ? foreign_ : note_of(item).history;
  }

  void follow(vector_clock& clock, const note& used) const {
    clock.join(used.clock);
    if (used.exposed) order_.allow_raw_waits(clock);
  }

  // Puts `clock` after all that the work itself waits for, and returns the conflicts that neither
  // it nor the stream's clock covers. The two are kept apart because the work may yet be refused.
  std::vector<operation_race> find_unordered(const submission& work, const footprint& reached,
                                             work_record& record, vector_clock& clock) {
    const scoped_lock lock(mutex_);
    const vector_clock& so_far = order_.clock_of(*work.line());
    const operation_kind kind = record.what.kind;
    for (const resource_refs::entry& held : work.used().entries())
      follow(clock, note_of(*held.item));
    for (resource* part : reached.parts) {
      follow(clock, note_of(*part));
      record.escapes |= note_of(*part).exposed || part->has_callbacks;
    }
    // A function that is given no memory is there to make raw calls. Any function may wait for its
    // stream, and the host can learn from a callback that it has run.
    if (kind == operation_kind::library_call && reached.accesses.empty())
      order_.allow_raw_waits(clock);
    record.escapes |= kind == operation_kind::library_call || kind == operation_kind::callback;

    std::vector<operation_race> races;
    for (const resource_access& next : reached.accesses) {
      follow(clock, note_of(*next.item));
      // The host can poll what a kernel writes to its memory.
      record.escapes |= next.item->host_visible && next.touched.mode != access_mode::read &&
                        kind != operation_kind::copy && kind != operation_kind::fill;
      const auto judge = [&](const access_history::entry& earlier, bool certain) {
        if (!earlier.work->is_enqueued()) return;
        if (record.auto_ordered && earlier.work->auto_ordered) {
          order_.join(clock, earlier.work->point());
        } else if (certain && !order_.may_precede(*earlier.work, so_far)) {
          races.push_back({earlier, next});
        }
      };
      history_of(*next.item).for_each_conflict(next.touched, record.lane, judge);
    }
    std::erase_if(races, [&](const operation_race& race) {
      return order_.may_precede(*race.earlier.work, clock);
    });
    return races;
  }

  // Call this when an enqueued function has just returned.
  static bool may_have_waited_for_stream(const work_record& record, const submission& work) {
    if (record.what.kind != operation_kind::library_call) return false;
    if (record.held_until) return std::chrono::steady_clock::now() >= *record.held_until;
    const relaxed_capture_guard relaxed;
    return clear_last_error(cudaStreamQuery(work.stream())) == cudaSuccess;
  }

  // Work that is still running has not been waited for, by any means. Foreign memory may have been
  // freed and allocated again once its work had ended.
  bool may_have_waited_unseen(const work_record& earlier, const resource& item) {
    return (item.is_foreign || had_unseen_chance(earlier)) && has_ended(earlier.point());
  }

  bool had_unseen_chance(const work_record& earlier) {
    const scoped_lock lock(mutex_);
    return order_.has_escaped(earlier.point()) || witnesses_.may_have_synced_since(earlier.number);
  }

  template <std::predicate<const host_snapshot&> Ends>
  void finish_watching(Ends ends) {
    if (!host_.is_watching()) return;
    std::uint64_t number = 0;
    if (const scoped_lock lock(mutex_); true) number = order_.next_number();
    witnesses_.check(number);
    host_.finish(ends, [&](const host_snapshot& snapshot) {
      return snapshot.work->is_enqueued() && !had_unseen_chance(*snapshot.work);
    });
  }

  void watch_host_writes(const footprint& reached, const std::shared_ptr<work_record>& record,
                         cudaStream_t stream) {
    for (const resource_access& next : reached.accesses) {
      if (!next.item->host_visible) continue;
      if (next.touched.mode != access_mode::read) {
        finish_watching([&](const host_snapshot& snapshot) {
          return snapshot.access.item == next.item &&
                 find_overlap(snapshot.access.touched, next.touched) != overlap_answer::no;
        });
      }
      if (only_host_can_write(next, reached)) host_.watch(next, record, stream);
    }
  }

  // A callback may write through a span that it has captured, in its place in the stream's order.
  bool only_host_can_write(const resource_access& next, const footprint& reached) {
    const scoped_lock lock(mutex_);
    const note& state = note_of(*next.item);
    if (state.lent_by == nullptr || !next.touched.certain || next.touched.axis_count > 0 ||
        next.touched.mode == access_mode::atomic)
      return false;
    const auto writes_it = [&](const memory_access& other) {
      return other.mode != access_mode::read &&
             find_overlap(other, next.touched) != overlap_answer::no;
    };
    for (const resource_access& other : reached.accesses) {
      if (&other != &next && other.item == next.item && writes_it(other.touched)) return false;
    }
    for (const access_history::entry& other : state.history.entries()) {
      if (writes_it(other.touched) &&
          (!other.work->is_enqueued() || !order_.host_has_seen(other.work->point())))
        return false;
    }
    for (const mark point : callbacks_) {
      if (!order_.host_has_seen(point)) return false;
    }
    return true;
  }

  mutex mutex_;  // guards the next three, and every sanitizer_note
  happens_before order_;
  access_history foreign_;
  mark_set callbacks_;  // the last work on each stream that runs a host callback
  device_sync_witnesses witnesses_;
  host_writes host_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
