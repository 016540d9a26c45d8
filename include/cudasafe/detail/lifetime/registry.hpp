// The process-wide state of the lifetime mechanism, and its one lock.
//
// Only this folder takes the lock. While holding it, code makes no CUDA call, runs no destructor of
// a resource and none of the user's code, and never sleeps. So no thread waits for it for long, and
// the driver's callback threads may take it too.
//
// Throughout the folder, `if (const registry_lock state; true) { ... }` holds the lock for one
// block, and a comment that says "Requires the lock" means that the caller must hold it.
#pragma once

#include <cstdint>
#include <cudasafe/detail/lifetime/resource.hpp>
#include <cudasafe/detail/lifetime/token.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Timelines that are looked up by a key. Idle ones are reused in round-robin order.
struct timeline_pool {
  word_map by_key;
  list<timeline*> all;
  std::size_t next_candidate = 0;
};

struct context_timelines {
  timeline_pool streams;
  timeline_pool release_streams;
  // The library's own stream, which never waits for the user's work.
  timeline* service = nullptr;
  list<tick_event*> spare_events;
};

// Unreferenced resources are passed around in intrusive stacks, linked by `tracking.next`.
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
  word_map captures;       // maps a capture's id to its capture_record
  list<timeline*> timelines;
  word_map closing_in_capture;  // timelines whose stream was destroyed during a capture
  std::uint64_t traversals = 0;
  list<resource*> held_by_host;  // see host_scope

  // Timelines with resources to release, or a stream to destroy, as their work finishes.
  list<timeline*> watched;
  // Resources that lost their last reference in a driver callback, where CUDA cannot be called.
  resource* released_in_callbacks = nullptr;
  // Like timeline::finalizers, for resources that belong to no stream.
  resource* finalizers = nullptr;
  // Resources that a background thread could not release, because the user created their context.
  resource* left_for_user_threads = nullptr;
  std::size_t finalizer_count = 0;
  std::int64_t finalizers_since = 0;  // when that count last rose from zero

  // Bytes of destroyed pinned and managed blocks that the GPU is still using. There is one entry
  // for each power of two of the block size.
  std::int64_t parked_host_bytes[64] = {};
  timeline* last_host_release = nullptr;

  // The state of the background threads: see reclaimer.hpp.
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

  // Handlers for `fork`, whose child must not inherit a lock that another thread holds.
  static void before_fork() noexcept { process_state<registry>().mutex_.lock(); }
  static void after_fork() noexcept { process_state<registry>().mutex_.unlock(); }

 private:
  registry& state_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
