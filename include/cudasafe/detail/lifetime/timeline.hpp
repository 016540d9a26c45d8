// Tracks how far the GPU has progressed on one stream. The registry's lock guards everything here,
// except where a comment says otherwise.
#pragma once

#include <cstdint>
#include <cudasafe/detail/driver/context.hpp>
#include <cudasafe/detail/support/word_map.hpp>
#include <exception>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class resource;
class resource_note;
class timeline;
class work_observer;

// A point on a timeline. It stands for all the work enqueued on that stream up to `tick`.
struct mark {
  timeline* line = nullptr;
  std::uint64_t tick = 0;
};

// A set of marks that keeps only the latest one for each timeline.
class mark_set {
 public:
  struct iterator {
    const word_map::entry* at;

    mark operator*() const noexcept { return {pointer_in<timeline>(at->key), at->value}; }
    void operator++() noexcept { ++at; }
    bool operator==(const iterator&) const = default;
  };

  CUDASAFE_OUTLINED void add(mark point) {
    std::uint64_t& tick = ticks_[word_of(point.line)];
    if (tick < point.tick) tick = point.tick;
  }

  // These two leave out marks that have completed, so that a set grows only with the work in
  // flight. They keep a mark whose stream still has a callback's exception to rethrow.
  void add(const mark_set& other);
  void drop_completed() noexcept;

  [[nodiscard]] bool covers(mark point) const noexcept {
    return point.tick <= ticks_.get(word_of(point.line));
  }
  void clear() noexcept { ticks_.clear(); }
  [[nodiscard]] std::size_t size() const noexcept { return ticks_.size(); }
  [[nodiscard]] iterator begin() const noexcept { return {ticks_.begin()}; }
  [[nodiscard]] iterator end() const noexcept { return {ticks_.end()}; }

 private:
  word_map ticks_;
};

// A CUDA event that was recorded after the work up to `tick`.
struct tick_event {
  cudaEvent_t event = nullptr;
  std::uint64_t tick = 0;
  int users = 1;  // counts its timeline, and the threads that query it or wait for it
};

// A parked resource is unreferenced, but cannot be destroyed until the GPU reaches some tick. This
// is a binary heap of them, with the earliest tick on top.
class parked_resources {
 public:
  [[nodiscard]] bool empty() const noexcept { return heap_.empty(); }
  [[nodiscard]] std::uint64_t earliest() const noexcept { return heap_[0].tick; }

  void push(std::uint64_t tick, resource& item) {
    std::size_t place = heap_.size();
    heap_.push_back({});
    for (; place > 0 && heap_[(place - 1) / 2].tick > tick; place = (place - 1) / 2)
      heap_[place] = heap_[(place - 1) / 2];
    heap_[place] = {tick, &item};
  }

  resource& pop() noexcept {
    resource& first = *heap_[0].item;
    const entry moved = heap_.back();
    heap_.pop_back();
    std::size_t place = 0;
    for (std::size_t child = 1; child < heap_.size(); child = 2 * place + 1) {
      if (child + 1 < heap_.size() && heap_[child + 1].tick < heap_[child].tick) ++child;
      if (moved.tick <= heap_[child].tick) break;
      heap_[std::exchange(place, child)] = heap_[child];
    }
    if (!heap_.empty()) heap_[place] = moved;
    return first;
  }

 private:
  struct entry {
    std::uint64_t tick;
    resource* item;
  };

  list<entry> heap_;
};

// A batch of frees on a release stream (see device_free.hpp). They start once the marks in
// `awaited` are reached, and end at `freed`.
struct free_batch {
  static constexpr std::size_t most_awaited = 4;

  mark freed;
  mark awaited[most_awaited];
};

// Counts the calls that enqueue work on a stream. Each call gets the next tick, and some ticks also
// get a CUDA event. Recording an event costs 7% of a launch, so a stream that the library owns gets
// one only when something must wait for a tick. A foreign stream may have been destroyed by then,
// so it gets one after every call.
//
// A timeline is never freed. Once idle, it may be reused for another stream of its context. Its
// ticks keep rising, so old marks stay completed and need no reference count.
class timeline {
 public:
  // The kind of stream that the timeline serves. `closing` means that the `stream` object is gone,
  // but the CUDA stream could not be destroyed yet.
  enum class binding : std::uint8_t { none, owned, closing, foreign };

  timeline(context_record& home, list<tick_event*>& spare_events) noexcept
      : context(home), spare_events_(spare_events) {}

  context_record& context;
  binding bound = binding::none;
  unsigned long long key = 0;     // the stream's id; for a release stream, see device_free.hpp
  cudaStream_t stream = nullptr;  // set only while owned or closing
  bool exposed = false;           // the user has the handle, and could begin a raw capture
  bool captured = false;          // the library put it under a capture, which may have ended since
  bool exclusive = false;         // a thread is putting it under a capture, or destroying it
  int calls = 0;                  // the user's calls on the stream that are in progress
  int loans = 0;                  // the library's own uses of `stream` that are in progress
  std::uint64_t event_due = 0;    // if not 0, a tick that needs an event before more work
  // If not 0, the tick of work on an auto_order stream that has no event yet.
  std::uint64_t last_ordered = 0;
  mark_set followed;  // marks that all later work on this stream is ordered after

  // These three are set before the stream is used, or are atomic, so they need no lock.
  work_observer* ordering = nullptr;  // set for a stream that was made with auto_order
  source_line made_at = nowhere();
  atomic<bool> has_raw_calls;              // it is foreign, or the user has called native()
  resource_note* ordering_note = nullptr;  // guarded by the lock of automatic ordering

  // What remains to be released as the stream's work finishes.
  bool watched = false;           // it is in registry::watched
  int background_collectors = 0;  // background threads that are releasing it now
  parked_resources parked;
  // Resources that the GPU has finished with, but whose destructors run the user's code. They wait
  // here for a call or thread that may run it.
  resource* finalizers = nullptr;
  std::uint64_t last_parked = 0;
  std::uint64_t last_free = 0;
  // Small blocks of a foreign stream, which its next allocation will free.
  resource* small_frees = nullptr;
  // Bytes whose return to cudaMalloc is being delayed: see device_free.hpp.
  std::int64_t delayed_bytes = 0;
  // Frees, on release streams, of buffers that this stream allocated or used.
  list<free_batch> reusable;
  // References held for work that another library has yet to enqueue: see `continues_later`.
  list<resource*> pending_enqueue_refs;

  // The first exception from a callback that no wait has rethrown yet.
  std::exception_ptr exception;
  std::uint64_t exception_tick = 0;

  [[nodiscard]] bool holds_memory() const noexcept {
    return !parked.empty() || small_frees != nullptr;
  }

  // If this is true, a launch need not ask CUDA whether the stream is capturing.
  [[nodiscard]] bool surely_not_capturing() const noexcept { return !exposed && !captured; }

  // These two need no lock. A call takes its tick after it has enqueued its work.
  mark advance() noexcept { return {this, issued_.fetch_add(1) + 1}; }
  [[nodiscard]] mark now() noexcept { return {this, issued_.load()}; }

  // Whether the work up to `tick` is known to have run.
  [[nodiscard]] bool completed(std::uint64_t tick) const noexcept { return tick <= finished_; }
  // Whether that work has run, and has left no callback's exception for `on_host` to rethrow.
  [[nodiscard]] bool settled(std::uint64_t tick) const noexcept {
    return completed(tick) && (tick < exception_tick || !exception);
  }
  // Whether that work can no longer touch memory: it has run, or a fault has stopped it.
  [[nodiscard]] bool reached(std::uint64_t tick) const noexcept {
    return completed(tick) || context.ended.load() != cudaSuccess;
  }
  [[nodiscard]] bool idle() const noexcept { return reached(issued_.load()) && calls + loans == 0; }

  // Whether work enqueued on this stream from now on is known to run after `point`.
  [[nodiscard]] CUDASAFE_OUTLINED bool follows(mark point) const noexcept {
    return point.line == this || point.line->reached(point.tick) || followed.covers(point);
  }

  [[nodiscard]] bool has_event_for(std::uint64_t tick) const noexcept {
    return reached(tick) || (!events_.empty() && tick <= events_.back()->tick);
  }

  // The events of unfinished ticks, in order.
  [[nodiscard]] const list<tick_event*>& events() const noexcept { return events_; }

  [[nodiscard]] CUDASAFE_OUTLINED std::size_t events_before(std::uint64_t tick) const noexcept {
    std::size_t low = 0;
    for (std::size_t high = events_.size(); low < high;) {
      const std::size_t middle = (low + high) / 2;
      if (events_[middle]->tick < tick) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  // Takes a spare event record, or makes a new one, whose CUDA event is still null.
  CUDASAFE_OUTLINED tick_event& take_event() {
    if (spare_events_.empty()) return *new tick_event;
    tick_event& taken = *spare_events_.back();
    spare_events_.pop_back();
    taken.users = 1;
    return taken;
  }

  CUDASAFE_OUTLINED void drop_event(tick_event& record) {
    if (--record.users == 0) spare_events_.push_back(&record);
  }

  // Stores an event that was just recorded. Returns true if the caller should now poll, which
  // recycles finished events, so that their number stays proportional to the work in flight.
  CUDASAFE_OUTLINED bool add_event(tick_event& record, std::uint64_t tick) {
    if (event_due <= tick) event_due = 0;
    if (last_ordered <= tick) last_ordered = 0;
    if (completed(tick)) return drop_event(record), false;
    record.tick = tick;
    events_.push_back(&record);
    for (std::size_t i = events_.size() - 1; i > 0 && events_[i - 1]->tick > tick; --i)
      std::swap(events_[i - 1], events_[i]);
    if (++added_since_poll_ < poll_interval) return false;
    added_since_poll_ = 0;
    return true;
  }

  // Notes that the work up to `tick` has completed, and recycles its events.
  CUDASAFE_OUTLINED void finish(std::uint64_t tick) {
    if (tick <= finished_) return;
    finished_ = tick;
    if (event_due <= tick) event_due = 0;
    const std::size_t done = events_before(tick + 1);
    for (std::size_t i = 0; i < done; ++i) drop_event(*events_[i]);
    events_.erase_front(done);
  }

 private:
  static constexpr int poll_interval = 64;

  atomic<std::uint64_t> issued_{0};
  std::uint64_t finished_ = 0;
  list<tick_event*> events_;
  list<tick_event*>& spare_events_;  // shared by the context's timelines
  int added_since_poll_ = 0;
};

inline void mark_set::add(const mark_set& other) {
  for (const mark point : other) {
    if (!point.line->settled(point.tick)) add(point);
  }
}

inline void mark_set::drop_completed() noexcept {
  for (std::size_t i = size(); i-- > 0;) {
    const mark point = *iterator{ticks_.begin() + i};
    if (point.line->settled(point.tick)) ticks_.erase(word_of(point.line));
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
