// The way into the ledger, and the work that must wait until its lock is dropped.
#pragma once

#include <cudasafe/runtime/ledger.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class ledger_lock {
 public:
  CUDASAFE_OUTLINED ledger_lock() : books_(process_state<ledger>()) {
    if (this_thread().in_callback) [[unlikely]] {
      fail("a host callback cannot use CUDA; give it buffers as arguments", {}, nowhere());
    }
    books_.mutex_.lock();
  }
  ledger_lock(const ledger_lock&) = delete;
  ledger_lock& operator=(const ledger_lock&) = delete;

  CUDASAFE_OUTLINED ~ledger_lock() {
    while (!books_.dead_.empty()) bury_one();
    while (!books_.swallowed_.empty()) report_one();
    books_.mutex_.unlock();
  }

  ledger* operator->() const noexcept { return &books_; }
  ledger& operator*() const noexcept { return books_; }

 private:
  // What it keeps is let go only afterwards, which puts an exec's end before its graph's. This is
  // a loop, not recursion, so that a long chain of holders cannot overflow the stack.
  CUDASAFE_OUTLINED void bury_one() noexcept {
    resource* item = books_.dead_.back();
    books_.dead_.pop_back();
    const list<resource*> kept = std::move(item->kept);
    for (resource* other : kept) item->hand_down(*other);
    books_.mutex_.unlock();
    delete item;
    books_.mutex_.lock();
    for (resource* other : kept) books_.release(*other);
  }

  CUDASAFE_COLD void report_one() noexcept {
    const ledger::swallowed_error failure = books_.swallowed_.back();
    books_.swallowed_.pop_back();
    books_.mutex_.unlock();
    swallow(failure.status, failure.operation);
    books_.mutex_.lock();
  }

  ledger& books_;
};

// For destructors, which may run inside a host callback.
CUDASAFE_OUTLINED inline void run_or_post(errand job) noexcept {
  if (this_thread().in_callback) {
    process_state<inbox>().post(job);
  } else {
    const ledger_lock books;
    job.run(*books, job.subject);
  }
}

inline void collect_some() {
  const ledger_lock books;
  books->collect_some();
}

inline void collect() {
  const ledger_lock books;
  books->collect();
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
