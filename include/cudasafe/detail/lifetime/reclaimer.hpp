// Collects what the GPU has finished with: inside the user's waits, and on background threads for
// programs that make no further call.
#pragma once

#include <cstdlib>
#include <cudasafe/detail/lifetime/release.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Disposes of what the timeline is known to have finished with, and of the orphans.
CUDASAFE_OUTLINED inline void collect(timeline* line, deleters policy) {
  // A wait should return only after the deleters of its work, even if one of our threads took them
  // first. But not at any price: a deleter may need a lock that the waiting thread holds.
  constexpr std::int64_t patience = 20 * milliseconds;
  const bool in_background = this_thread().in_background;
  const bool patient = policy == deleters::run && !in_background && line != nullptr;
  resource* unreferenced = nullptr;
  for (deadline limit(patience);; pause_briefly()) {
    const registry_lock state;
    if (patient && line->background_collectors > 0) {
      if (!limit.passed()) continue;
      line->background_collectors = 0;
    }
    unreferenced = std::exchange(state->orphans, nullptr);
    if (policy == deleters::run)
      release_loop::take_finalizers(*state, state->finalizers, unreferenced);
    if (line != nullptr) release_loop::take_finished(*state, *line, policy, unreferenced);
    if (unreferenced == nullptr) return;
    if (in_background) ++state->background_collectors;
    if (in_background && line != nullptr) ++line->background_collectors;
    break;
  }
  release_loop::run(unreferenced, policy, line);
  if (!in_background) return;
  const registry_lock state;
  --state->background_collectors;
  if (line != nullptr && line->background_collectors > 0) --line->background_collectors;
}

// Under the lock. The last point that something on the timeline waits for.
inline mark last_release(timeline& line) noexcept {
  return {&line, line.last_free > line.last_parked ? line.last_free : line.last_parked};
}

// Polls and collects every watched timeline.
CUDASAFE_COLD inline void collect_watched(deleters policy) {
  collect(nullptr, policy);
  list<mark> points;
  if (const registry_lock state; true) {
    for (timeline* line : state->watched) points.push_back(last_release(*line));
  }
  for (const mark point : points) {
    try_to_close(*point.line);
    refresh(point);
    // The reclaimer would only park again what it finds in a context of the user's.
    if (may_touch(point.line->context) || policy == deleters::run) collect(point.line, policy);
  }
  const registry_lock state;
  state->watched.erase_if([](timeline* line) {
    line->watched = line->holds_memory() || line->finalizers != nullptr ||
                    !line->reached(line->last_free) || line->bound == timeline::binding::closing;
    return !line->watched;
  });
}

// As far as the library can see without disturbing any stream.
CUDASAFE_COLD inline bool gpu_seems_idle() {
  list<mark> points;
  if (const registry_lock state; true) {
    for (timeline* line : state->timelines) {
      if (line->calls > 0) return false;
      if (!line->idle() && line->context.primary) points.push_back(line->now());
    }
  }
  for (const mark point : points) {
    refresh(point);
    if (const registry_lock state; !point.line->events().empty() && !point.line->idle())
      return false;
  }
  return true;
}

// Deleters get a thread of their own, since one may block for as long as it likes.
CUDASAFE_COLD inline void* run_finalizers(void* /*unused*/) noexcept {
  this_thread().in_background = true;
  collect_watched(deleters::run);
  const registry_lock state;
  state->finalizer_running = false;
  return nullptr;
}

// A deleter is best run by the user's next wait. Failing that, it runs when the GPU is idle, since
// the commonest one, cudaFree, stops the launches of all threads until then.
CUDASAFE_COLD inline bool finalizers_are_due(std::size_t count, std::int64_t age) {
  constexpr std::size_t backlog = 16;
  return count >= backlog || age >= seconds || (age >= 20 * milliseconds && gpu_seems_idle());
}

// The reclaimer's thread. It ends when it has had nothing to do for a while.
CUDASAFE_COLD inline void* reclaim(void* /*unused*/) noexcept {
  this_thread().in_background = true;
  std::int64_t last_work = monotonic_time();
  std::int64_t last_without_finalizers = last_work;
  std::int64_t last_request = last_work;
  for (std::int64_t pass = 0;;) {
    // It should take little of a core when many streams make a pass long, or a kernel runs for
    // ever.
    const std::int64_t extra = 8 * pass + (monotonic_time() - last_request) / 64;
    sleep_for(milliseconds + (extra < 50 * milliseconds ? extra : 50 * milliseconds));
    const std::int64_t start = monotonic_time();
    std::size_t finalizers = 0;
    if (const registry_lock state; true) {
      bool has_work = state->orphans != nullptr || state->finalizer_count > 0;
      for (const timeline* line : state->watched) has_work = has_work || line->context.primary;
      if (std::exchange(state->reclaimer_wanted, false)) last_request = last_work = start;
      if (has_work) last_work = start;
      if (state->exiting || start - last_work > 100 * milliseconds) {
        state->reclaimer_running = false;
        return nullptr;
      }
      if (!state->finalizer_running) finalizers = state->finalizer_count;
    }
    if (finalizers == 0) last_without_finalizers = start;
    if (finalizers > 0 && finalizers_are_due(finalizers, start - last_without_finalizers)) {
      if (const registry_lock state; true) state->finalizer_running = true;
      if (!start_thread(run_finalizers)) {
        const registry_lock state;
        state->finalizer_running = false;
      }
    }
    collect_watched(deleters::deferred);
    pass = monotonic_time() - start;
  }
}

// Runs before CUDA shuts down. Also reports the exceptions of callbacks that no wait rethrew.
CUDASAFE_COLD inline void stop_background_threads() noexcept {
  for (deadline limit(seconds);; pause_briefly()) {
    const registry_lock state;
    state->exiting = true;
    if ((!state->reclaimer_running && !state->finalizer_running) || limit.passed()) break;
  }
  for (std::size_t position = 0;; ++position) {
    std::exception_ptr unclaimed;
    if (const registry_lock state; true) {
      if (position == state->timelines.size()) return;
      unclaimed = std::exchange(state->timelines[position]->exception, nullptr);
    }
    report_callback_exception(unclaimed);
  }
}

// CUDA does not work in the child, and our threads do not exist there.
CUDASAFE_COLD inline void after_fork_in_child() noexcept {
  registry& state = process_state<registry>();
  state.exiting = true;
  state.reclaimer_running = state.finalizer_running = false;
  state.background_collectors = 0;
  for (timeline* line : state.timelines) line->exception = nullptr;
  registry_lock::after_fork();
}

CUDASAFE_COLD inline void handle_exit_and_fork() noexcept {
  if (const registry_lock state; std::exchange(state->exit_handled, true)) return;
  std::atexit(stop_background_threads);
  pthread_atfork(registry_lock::before_fork, registry_lock::after_fork, after_fork_in_child);
}

inline void start_reclaimer_if_wanted() noexcept {
  if (const registry_lock state; true) {
    if (!state->reclaimer_wanted || state->reclaimer_running || state->exiting) return;
    state->reclaimer_running = true;
  }
  handle_exit_and_fork();
  if (start_thread(reclaim)) return;
  // The user's waits still collect, and the next release tries again.
  const registry_lock state;
  state->reclaimer_running = false;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
