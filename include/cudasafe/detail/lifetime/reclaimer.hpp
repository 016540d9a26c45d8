// Releases the resources that the GPU has finished with. That happens inside the user's waits and,
// for programs that make no further call, on two background threads: the reclaimer polls timelines,
// and the finalizer thread runs the user's deleters.
#pragma once

#include <cstdlib>
#include <cudasafe/detail/lifetime/release.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Requires the lock.
inline void begin_background_collection(registry& state, timeline* line) noexcept {
  ++state.background_collectors;
  if (line != nullptr) ++line->background_collectors;
}

inline void end_background_collection(timeline* line) noexcept {
  const registry_lock state;
  --state->background_collectors;
  // The count may already be zero, because a wait that times out in `collect` resets it.
  if (line != nullptr && line->background_collectors > 0) --line->background_collectors;
}

// Releases what `line`, which may be null, is known to have finished with. Also releases the
// resources that callbacks and background threads had to leave to others.
CUDASAFE_OUTLINED inline void collect(timeline* line, deleters policy) {
  // A wait should return only after the deleters of its work have run, even if a background thread
  // has started one. But it waits for only a second, because a deleter may need a lock that the
  // waiting thread holds.
  const bool in_background = this_thread().in_background;
  const bool waits_for_background = policy == deleters::run && !in_background && line != nullptr;
  resource* unreferenced = nullptr;
  for (deadline limit(seconds);; pause_briefly()) {
    const registry_lock state;
    if (waits_for_background && line->background_collectors > 0) {
      if (!limit.passed()) continue;
      line->background_collectors = 0;
    }
    unreferenced = std::exchange(state->released_in_callbacks, nullptr);
    while (!in_background && state->left_for_user_threads != nullptr)
      push(unreferenced, pop(state->left_for_user_threads));
    if (policy == deleters::run)
      release_loop::take_finalizers(*state, state->finalizers, unreferenced);
    if (line != nullptr) release_loop::take_finished(*state, *line, policy, unreferenced);
    if (unreferenced == nullptr) return;
    if (in_background) begin_background_collection(*state, line);
    break;
  }
  release_loop::run(unreferenced, policy, line);
  if (in_background) end_background_collection(line);
}

// Requires the lock. The latest point that a free or a parked resource on the timeline waits for.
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
    if (may_use_context(point.line->context)) collect(point.line, policy);
  }
  const registry_lock state;
  state->watched.erase_if([](timeline* line) {
    line->watched = line->holds_memory() || line->finalizers != nullptr ||
                    !line->reached(line->last_free) || line->bound == timeline::binding::closing;
    return !line->watched;
  });
}

// Whether all tracked work has finished, as far as can be seen without disturbing any stream.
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

// Runs one finalizer of `line`, or of the registry if that is null, and returns whether there was
// one. The rest stay in their list meanwhile, where a user's wait can take them.
CUDASAFE_COLD inline bool run_one_finalizer(timeline* line) {
  resource* one = nullptr;
  if (const registry_lock state; true) {
    resource*& finalizers = line != nullptr ? line->finalizers : state->finalizers;
    if (finalizers == nullptr || state->exiting) return false;
    push(one, pop(finalizers));
    --state->finalizer_count;
    begin_background_collection(*state, line);
  }
  release_loop::run(one, deleters::run, line);
  end_background_collection(line);
  return true;
}

// The finalizer thread. Deleters get a thread of their own, because one may block indefinitely.
CUDASAFE_COLD inline void* run_finalizers(void* /*unused*/) noexcept {
  this_thread().in_background = true;
  list<timeline*> lines;
  lines.push_back(nullptr);
  if (const registry_lock state; true) {
    for (timeline* line : state->watched) lines.push_back(line);
  }
  for (timeline* line : lines) {
    while (run_one_finalizer(line)) {
    }
  }
  const registry_lock state;
  state->finalizer_running = false;
  return nullptr;
}

// Whether to start the finalizer thread. A deleter is best run by the user's next wait. Failing
// that, it should run when the GPU is idle, because the most common one, cudaFree, blocks the
// launches of all threads until then. A backlog, or a second's delay, overrides that.
CUDASAFE_COLD inline bool finalizers_are_due(std::size_t count, std::int64_t age) {
  constexpr std::size_t backlog = 16;
  return age >= 20 * milliseconds && (count >= backlog || age >= seconds || gpu_seems_idle());
}

// The reclaimer's thread. It ends when it has had nothing to do for a while.
CUDASAFE_COLD inline void* reclaim(void* /*unused*/) noexcept {
  this_thread().in_background = true;
  std::int64_t last_work = monotonic_time();
  std::int64_t last_request = last_work;
  for (std::int64_t pass = 0;;) {
    // Back off, to use little CPU time when many streams make a pass slow, or a kernel runs for a
    // long time.
    const std::int64_t extra = 8 * pass + (monotonic_time() - last_request) / 64;
    sleep_for(milliseconds + (extra < 50 * milliseconds ? extra : 50 * milliseconds));
    const std::int64_t start = monotonic_time();
    std::size_t finalizers = 0;
    std::int64_t age = 0;
    if (const registry_lock state; true) {
      bool has_work = state->released_in_callbacks != nullptr || state->finalizer_count > 0;
      for (const timeline* line : state->watched) {
        has_work = has_work || line->context.primary ||
                   (line->context.green && !line->reached(line->last_free));
      }
      if (std::exchange(state->reclaimer_wanted, false)) last_request = last_work = start;
      if (has_work) last_work = start;
      if (state->exiting || start - last_work > 100 * milliseconds) {
        state->reclaimer_running = false;
        return nullptr;
      }
      if (!state->finalizer_running) finalizers = state->finalizer_count;
      age = start - state->finalizers_since;
    }
    if (finalizers > 0 && finalizers_are_due(finalizers, age)) {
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

CUDASAFE_COLD inline void stop_background_threads() noexcept {
  if (const registry_lock state; std::exchange(state->exiting, true)) return;
  for (deadline limit(seconds);; pause_briefly()) {
    const registry_lock state;
    if ((!state->reclaimer_running && !state->finalizer_running) || limit.passed()) return;
  }
}

// A deleter may use any static object, so the background threads must stop before the first of
// those is destroyed. The main thread's thread_local objects are destroyed before any static one,
// so the destructor of one stops them.
CUDASAFE_OUTLINED inline void stop_threads_before_static_destructors() noexcept {
  struct stopper {
    ~stopper() {
      if (on_main_thread()) stop_background_threads();
    }
  };
  [[maybe_unused]] thread_local const stopper at_exit;
}

// Runs before CUDA shuts down. Reports the exceptions of callbacks that no wait rethrew.
CUDASAFE_COLD inline void at_process_exit() noexcept {
  stop_background_threads();
  for (std::size_t position = 0;; ++position) {
    std::exception_ptr unclaimed;
    if (const registry_lock state; true) {
      if (position == state->timelines.size()) return;
      unclaimed = std::exchange(state->timelines[position]->exception, nullptr);
    }
    report_callback_exception(unclaimed);
  }
}

// CUDA does not work in the child of a fork, and the background threads do not exist there.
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
  std::atexit(at_process_exit);
  pthread_atfork(registry_lock::before_fork, registry_lock::after_fork, after_fork_in_child);
}

inline void start_reclaimer_if_wanted() noexcept {
  if (const registry_lock state; true) {
    if (!state->reclaimer_wanted || state->reclaimer_running || state->exiting) return;
    state->reclaimer_running = true;
  }
  handle_exit_and_fork();
  if (start_thread(reclaim)) return;
  // The thread could not start. The user's waits still collect, and the next release tries again.
  const registry_lock state;
  state->reclaimer_running = false;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
