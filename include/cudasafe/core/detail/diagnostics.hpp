// The process's error handler, and what a fault's message shows: failed checks and recent launches.
#pragma once

#include <cudasafe/core/detail/fault_report.hpp>
#include <cudasafe/core/error.hpp>
#include <cudasafe/detail/support/process_state.hpp>
#include <cudasafe/detail/support/threads.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The ring of recent launches has no lock. Racing threads can mix up an entry, but it is only a
// hint in a message.
class diagnostics {
 public:
  static constexpr process_part part = process_part::diagnostics;

  atomic<void (*)(const error&) noexcept> handler{nullptr};
  atomic<bool> continues;  // see continue_after_reports
  atomic<const checked_module*> newest_module;
  launched_kernels kernels;

  void add_module(checked_module& fresh) noexcept {
    fresh.older = newest_module.load();
    while (!newest_module.compare_exchange(fresh.older, &fresh)) {
    }
  }

  // A program that makes only raw calls after a fault gets no exception, so a failed check that no
  // message has shown is printed at exit.
  CUDASAFE_COLD void add_record(fault_record& fresh) noexcept {
    fresh.older = newest_record_.load();
    while (!newest_record_.compare_exchange(fresh.older, &fresh)) {
    }
    if (fresh.older != nullptr) return;
    std::atexit([] {
      diagnostics& self = process_state<diagnostics>();
      message text;
      if (!self.shown_.load() && self.append_failed_checks(text)) std::fputs(text.text(), stderr);
    });
  }

  // Adds a line for each context in which a check has failed, and returns whether there was any.
  CUDASAFE_COLD bool append_failed_checks(message& text) noexcept {
    bool found = false;
    for (const fault_record* record = newest_record_.load(); record != nullptr;
         record = record->older) {
      if (__atomic_load_n(&record->claimed, __ATOMIC_ACQUIRE) == 0) continue;
      text.add(describe(*record, kernels)).add("\n");
      shown_.store(found = true);
    }
    return found;
  }

  // `name` must stay valid until the process ends.
  void note_launch(const char* name, source_line where) noexcept {
    const unsigned position = count_.load();
    count_.store(position + 1);
    entry& slot = recent_[position % kept];
    slot.name.store(name);
    slot.file.store(where.file());
    slot.line.store(where.line());
  }

  CUDASAFE_COLD void append_recent_launches(message& text) const {
    const unsigned count = count_.load();
    if (count > 0) text.add(" Recent launches, newest first:");
    for (unsigned age = 1; age <= kept && age <= count; ++age) {
      const entry& slot = recent_[(count - age) % kept];
      const char* name = slot.name.load();
      const char* file = slot.file.load();
      if (name == nullptr || file == nullptr) continue;
      add_kernel_name(text.add("\n  "), name);
      text.add(source_line{{}, file, slot.line.load()});
    }
  }

 private:
  static constexpr unsigned kept = 8;

  struct entry {
    atomic<const char*> name{nullptr};
    atomic<const char*> file{nullptr};
    atomic<int> line{0};
  };

  atomic<fault_record*> newest_record_;
  atomic<bool> shown_;
  entry recent_[kept];
  atomic<unsigned> count_{0};
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
