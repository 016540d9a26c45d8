// Destroys resources that nothing refers to any more, or parks them until the GPU has finished.
#pragma once

#include <cudasafe/detail/lifetime/device_free.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Whether a call may run the user's deleters. Only waits, graph updates and the destructors of
// owners may, because a deleter can block, or take a lock that the caller of a launch or of
// `borrow` holds.
enum class deleters : bool { deferred, run };

// Defined in reclaimer.hpp.
inline void start_reclaimer_if_wanted() noexcept;

// Requires the lock. Removes the link at `position` of what `holder` keeps, and returns the item,
// whose reference passes to the caller. The item inherits the holder's uses, because the holder's
// work in flight may still need it.
CUDASAFE_OUTLINED inline resource* unlink(resource& holder, std::size_t position) {
  const resource_link link = std::exchange(holder.tracking.kept[position], {});
  if (link.other == nullptr) return nullptr;
  resource_tracking& item = link.other->tracking;
  item.uses.add(holder.tracking.uses);
  if (item.last_holder == &holder) item.last_holder = nullptr;
  if (link.position != SIZE_MAX) {
    const resource_link moved = item.holders[link.position] = item.holders.back();
    item.holders.pop_back();
    moved.other->tracking.kept[moved.position].position = link.position;
  }
  return link.other;
}

inline std::int64_t& parked_host_bytes(registry& state, std::int64_t block_bytes) noexcept {
  return state.parked_host_bytes[__builtin_clzll(static_cast<std::uint64_t>(block_bytes))];
}

inline bool is_host_memory(const resource& item) noexcept {
  return item.device < 0 && item.bytes > 0;
}

// Releases resources in a loop, so that a long chain of holders cannot overflow the stack. An owner
// that is destroyed inside a deleter is released immediately, by a nested loop, as it would be
// anywhere else. Beyond a fixed depth, it is added to the enclosing loop instead.
class release_loop {
 public:
  // Releases a stack of unreferenced resources. `line` is the timeline whose progress made that
  // possible, if any.
  CUDASAFE_OUTLINED static void run(resource* unreferenced, deleters policy, timeline* line) {
    if (unreferenced == nullptr) return;
    thread_state& thread = this_thread();
    constexpr int deepest = 16;
    release_loop* const outer = thread.releasing;
    if (outer != nullptr && outer->depth_ == deepest && !thread.in_callback) {
      while (unreferenced != nullptr) push(outer->pending_, pop(unreferenced));
      return;
    }
    if (thread.in_callback) {
      const registry_lock state;
      while (unreferenced != nullptr) push(state->released_in_callbacks, pop(unreferenced));
      state->reclaimer_wanted = true;
    } else {
      release_loop loop(unreferenced, policy, line);
      loop.depth_ = outer != nullptr ? outer->depth_ + 1 : 1;
      thread.releasing = &loop;
      while (loop.pending_ != nullptr) loop.dispose(pop(loop.pending_));
      thread.releasing = outer;
    }
    start_reclaimer_if_wanted();
  }

  // Requires the lock. Moves the resources that `line` has finished with to `unreferenced`.
  CUDASAFE_OUTLINED static void take_finished(registry& state, timeline& line, deleters policy,
                                              resource*& unreferenced) {
    while (!line.parked.empty() && line.reached(line.parked.earliest())) {
      resource& item = line.parked.pop();
      if (is_host_memory(item)) parked_host_bytes(state, item.bytes) -= item.bytes;
      push(unreferenced, item);
    }
    while (line.small_frees != nullptr && line.reached(line.last_parked))
      push(unreferenced, pop(line.small_frees));
    if (policy == deleters::run) take_finalizers(state, line.finalizers, unreferenced);
  }

  static void take_finalizers(registry& state, resource*& finalizers, resource*& unreferenced) {
    for (; finalizers != nullptr; --state.finalizer_count) push(unreferenced, pop(finalizers));
  }

 private:
  release_loop(resource* pending, deleters policy, timeline* line) noexcept
      : pending_(pending), policy_(policy), line_(line) {}

  static bool waits_for_uses(resource& item) {
    return item.rule == disposal::after_uses ||
           (item.rule == disposal::after_other_streams && !allocating_stream_follows_uses(item));
  }

  void dispose(resource& item) noexcept {
    const bool must_defer = item.runs_user_code && policy_ == deleters::deferred;
    if (item.context != nullptr && !may_use_context(*item.context)) {
      const registry_lock state;
      push(state->left_for_user_threads, item);
    } else if (item.rule == disposal::in_stream_order && !must_defer) {
      const free_outcome outcome = free_in_stream_order(item);
      if (outcome == free_outcome::freed) destroy(item);
      if (outcome == free_outcome::failed && !park_if_in_use(item)) park_for_retry(item);
    } else if (waits_for_uses(item) && park_if_in_use(item)) {
      return;
    } else if (must_defer) {
      defer(item);
    } else {
      destroy(item);
    }
  }

  // Parks the item on the first use that has not finished, and returns whether there was one.
  CUDASAFE_OUTLINED bool park_if_in_use(resource& item) {
    // Record an event for each use now. One recorded later would also wait for unrelated work.
    mark_set& uses = item.tracking.uses;
    if (const registry_lock state; true) uses.drop_completed();
    for (const mark use : uses) ensure_event(use);
    for (const mark use : uses) {
      poll(*use.line);
      const registry_lock state;
      // Releasing a keep-alive also collects the stream's earlier ones, so that they do not pile up
      // in a program that never waits.
      if (item.runs_user_code) take_finished(*state, *use.line, policy_, pending_);
      if (use.line->reached(use.tick)) continue;
      park(*state, item, use);
      return true;
    }
    return false;
  }

  CUDASAFE_OUTLINED static void park(registry& state, resource& item, mark until) {
    timeline& line = *until.line;
    line.parked.push(until.tick, item);
    if (line.last_parked < until.tick) line.last_parked = until.tick;
    state.watch(line);
    if (!is_host_memory(item)) return;
    parked_host_bytes(state, item.bytes) += item.bytes;
    state.last_host_release = &line;
  }

  CUDASAFE_COLD static void park_for_retry(resource& item) {
    const registry_lock state;
    park(*state, item, {item.tracking.allocated_on, 0});
  }

  // Queues a resource whose destructor is the user's code, for a call or thread that may run it.
  CUDASAFE_COLD void defer(resource& item) const {
    const registry_lock state;
    push(line_ != nullptr ? line_->finalizers : state->finalizers, item);
    if (state->finalizer_count++ == 0) state->finalizers_since = monotonic_time();
    if (line_ != nullptr) state->watch(*line_);
    state->reclaimer_wanted = true;
  }

  // The resources that `item` keeps are released only after it is deleted, so that an exec is
  // destroyed before its graph.
  CUDASAFE_OUTLINED void destroy(resource& item) {
    list<resource*> kept;
    if (!item.tracking.kept.empty()) {
      const registry_lock state;
      item.tracking.uses.drop_completed();
      for (std::size_t position = 0; position < item.tracking.kept.size(); ++position) {
        if (resource* other = unlink(item, position)) kept.push_back(other);
      }
    }
    delete item.ordering_note;
    delete item.sanitizer_note;
    item.sanitizer_note = nullptr;
    delete &item;
    if (kept.empty()) return;
    const registry_lock state;
    for (resource* other : kept) registry::drop_reference(*other, pending_);
  }

  resource* pending_;
  deleters policy_;
  timeline* line_;
  int depth_ = 0;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
