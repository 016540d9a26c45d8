// The state of the lifetime mechanism, and its one lock.
//
// Only this folder takes the lock. While holding it, code makes no CUDA call, runs no destructor of
// a resource and none of the user's code, and never sleeps. So no thread waits for it for long, and
// the driver's callback threads may take it too.
#pragma once

#include <cstdint>
#include <cudasafe/detail/lifetime/resource.hpp>
#include <cudasafe/detail/lifetime/token.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Timelines that are found by a key, and reused in turn.
struct timeline_pool {
  word_map by_key;
  list<timeline*> all;
  std::size_t next_candidate = 0;
};

struct context_timelines {
  timeline_pool streams;
  timeline_pool release_streams;
  timeline* service = nullptr;  // our own stream, which never waits for the user's work
  list<tick_event*> spare_events;
};

inline void push(resource*& stack, resource& item) noexcept {
  item.tracking.next = std::exchange(stack, &item);
}

inline resource& pop(resource*& stack) noexcept {
  return *std::exchange(stack, stack->tracking.next);
}

class registry {
 public:
  static constexpr process_part part = process_part::registry;

  list<slot*> slabs;
  list<slot*> vacant_slots;
  word_map shared_tokens;  // see shared_token
  word_map captures;       // from a capture's id to its capture_record
  list<timeline*> timelines;
  word_map closing_in_capture;  // the timelines of streams that were destroyed under a capture
  std::uint64_t traversals = 0;

  list<timeline*> watched;         // timelines with something to do as their work finishes
  resource* orphans = nullptr;     // lost their last reference where CUDA cannot be called
  resource* finalizers = nullptr;  // as a timeline's, but used by no stream
  resource* left_for_callers =
      nullptr;  // by a background thread, since their context is the user's
  std::size_t finalizer_count = 0;
  std::int64_t finalizers_since = 0;  // when that count last left zero

  // Pinned and managed bytes that wait for the GPU, by the bit width of the block's size.
  std::int64_t parked_host_bytes[64] = {};
  timeline* last_host_release = nullptr;

  // The background threads.
  bool reclaimer_wanted = false;
  bool reclaimer_running = false;
  bool finalizer_running = false;
  bool exit_handled = false;
  bool exiting = false;
  int background_collectors = 0;

  void watch(timeline& line) {
    if (!std::exchange(line.watched, true)) watched.push_back(&line);
    reclaimer_wanted = reclaimer_wanted || line.context.primary || line.context.green;
  }

  context_timelines& timelines_of(context_record& context) {
    if (context.timelines == nullptr) context.timelines = new context_timelines;
    return *context.timelines;
  }

  // If the reference was the last, pushes the resource on `unreferenced`.
  static void drop_reference(resource& item, resource*& unreferenced) noexcept {
    if (--item.tracking.references == 0) push(unreferenced, item);
  }

 private:
  friend class registry_lock;
  mutex mutex_;
};

class registry_lock {
 public:
  CUDASAFE_OUTLINED registry_lock() : state_(process_state<registry>()) { state_.mutex_.lock(); }
  registry_lock(const registry_lock&) = delete;
  registry_lock& operator=(const registry_lock&) = delete;
  CUDASAFE_OUTLINED ~registry_lock() { state_.mutex_.unlock(); }

  registry* operator->() const noexcept { return &state_; }
  registry& operator*() const noexcept { return state_; }

  // For `fork`, whose child must not inherit a lock that one of our threads holds.
  static void before_fork() noexcept { process_state<registry>().mutex_.lock(); }
  static void after_fork() noexcept { process_state<registry>().mutex_.unlock(); }

 private:
  registry& state_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
