// Delivers a host callback's exception to the stream that ran the callback.
//
// CUDA does not tell a callback which graph launch it belongs to. But an exec's launches run one
// after another, and each runs each host node once, so a callback finds its launch by counting its
// own runs.
#pragma once

#include <cudasafe/detail/lifetime/submission.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// One direct enqueue of a callback, or one launch of an exec that contains callbacks.
struct launch_record {
  timeline* line = nullptr;
  unsigned long long stream_id = 0;
  std::uint64_t first_tick = 0;  // its tick is no earlier than this
  std::uint64_t last_tick = 0;   // nor later than this
};

// An exec's launches that are not known to have finished. The exec and its callbacks share it.
struct launch_log {
  list<launch_record> pending;
  std::uint64_t finished = 0;  // the number of launches before those in `pending`
  bool countable = true;       // false if a callback's runs may not match the launches
  bool closed = false;         // the exec is gone
  int references = 1;

  [[nodiscard]] std::uint64_t launches() const noexcept { return finished + pending.size(); }

  // Requires the lock.
  void drop_finished() noexcept {
    std::size_t done = 0;
    while (done < pending.size() && pending[done].line->reached(pending[done].last_tick)) ++done;
    pending.erase_front(done);
    finished += done;
  }

  // Requires the lock.
  void release() noexcept {
    if (--references == 0) delete this;
  }
};

// Requires the lock. Describes the work that `work` is about to enqueue.
inline launch_record record_for(const submission& work) noexcept {
  timeline& line = *work.line();
  return {&line, line.key, line.now().tick + 1, UINT64_MAX};
}

// Owns a callback's closure until its last run has finished.
class callback : public resource {
 public:
  callback() : resource(disposal::after_uses) { runs_user_code = has_callbacks = true; }
  ~callback() override {
    const registry_lock state;
    for (launch_log* log : logs_) log->release();
  }

  static void CUDART_CB enter(void* self) noexcept {
    callback& running = *static_cast<callback*>(self);
    const bool nested = std::exchange(this_thread().in_callback, true);
    const std::uint64_t number = running.runs_.fetch_add(1);
    try {
      running.run();
    } catch (...) {
      running.deliver(std::current_exception(), number);
    }
    this_thread().in_callback = nested;
  }

  // Notes that `work` is about to enqueue this callback.
  void enqueued_by(const submission& work) {
    const registry_lock state;
    if (work.line() != nullptr) direct_ = record_for(work);
  }

  // Requires the lock. Notes that the later launches in an exec's log will run this callback.
  CUDASAFE_OUTLINED void add_log(launch_log& log) {
    bool known = false;
    logs_.erase_if([&](launch_log* other) {
      known = known || other == &log;
      if (other->closed) other->drop_finished();
      if (!other->closed || !other->pending.empty()) return false;
      other->release();
      return true;
    });
    countable_ = logs_.empty();
    if (countable_) first_launch_ = log.launches() - runs_.load();
    if (known) return;
    ++log.references;
    logs_.push_back(&log);
  }

 private:
  virtual void run() = 0;

  // Requires the lock. Finds the launch that a run belongs to. The result has no timeline if the
  // run could belong to launches on several streams, or to one that the library did not see.
  [[nodiscard]] launch_record launch_of(std::uint64_t run_number) const noexcept {
    if (direct_.line != nullptr) return direct_;
    if (countable_ && logs_[0]->countable) {
      const std::uint64_t position = first_launch_ + run_number - logs_[0]->finished;
      if (position < logs_[0]->pending.size()) return logs_[0]->pending[position];
    }
    launch_record earliest;
    for (const launch_log* log : logs_) {
      for (const launch_record& launch : log->pending) {
        if (launch.line->reached(launch.last_tick)) continue;
        if (earliest.line != nullptr && launch.line != earliest.line) return {};
        if (earliest.line == nullptr || launch.first_tick < earliest.first_tick) earliest = launch;
      }
    }
    return earliest;
  }

  // Stores the exception on its stream's timeline, or else passes it to the error handler. A stream
  // holds only one, so that a graph that throws at every launch does not accumulate them.
  CUDASAFE_COLD void deliver(const std::exception_ptr& thrown, std::uint64_t run_number) const {
    handle_exit_and_fork();
    if (const registry_lock state; true) {
      const launch_record launch = launch_of(run_number);
      timeline* line = launch.line;
      if (line != nullptr && line->key == launch.stream_id && !line->exception &&
          line->bound != timeline::binding::none && !state->exiting) {
        line->exception = thrown;
        line->exception_tick = launch.first_tick;
        return;
      }
    }
    report_callback_exception(thrown);
  }

  launch_record direct_;
  list<launch_log*> logs_;
  atomic<std::uint64_t> runs_;
  std::uint64_t first_launch_ = 0;  // the launch number of run 0, if there is only one log
  bool countable_ = false;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
