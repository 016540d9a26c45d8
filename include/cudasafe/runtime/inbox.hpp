// Messages from driver threads, which may neither call CUDA nor wait for the ledger's lock: its
// holder could be inside a CUDA call that waits for them.
#pragma once

#include <cudasafe/core/list.hpp>
#include <cudasafe/core/process_state.hpp>
#include <cudasafe/core/threads.hpp>
#include <exception>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class ledger;

// Bookkeeping to be done under the ledger's lock.
struct errand {
  void (*run)(ledger& books, void* subject);
  void* subject;
};

class inbox {
 public:
  static constexpr process_part part = process_part::inbox;
  // Stands for the stream of a callback that someone else's graph ran.
  static constexpr unsigned long long any_stream = ~0ULL;

  CUDASAFE_COLD void post(errand job) {
    const scoped_lock lock(mutex_);
    errands_.push_back(job);
    has_errands_.store(true);
  }

  list<errand> take_errands() {
    if (!has_errands_.load()) return {};
    const scoped_lock lock(mutex_);
    has_errands_.store(false);
    return std::exchange(errands_, {});
  }

  // Only a stream's first exception is kept, so a graph that throws at each replay fills nothing.
  void post_exception(unsigned long long stream_id, std::exception_ptr exception) {
    const scoped_lock lock(mutex_);
    for (const thrown& earlier : exceptions_) {
      if (earlier.stream_id == stream_id) return;
    }
    exceptions_.push_back({stream_id, new std::exception_ptr(std::move(exception))});
  }

  std::exception_ptr take_exception(unsigned long long stream_id) {
    const scoped_lock lock(mutex_);
    std::exception_ptr exception;
    exceptions_.erase_if([&](const thrown& entry) {
      if (exception || (entry.stream_id != stream_id && entry.stream_id != any_stream))
        return false;
      exception = std::move(*entry.exception);
      delete entry.exception;
      return true;
    });
    return exception;
  }

 private:
  struct thrown {
    unsigned long long stream_id;
    std::exception_ptr* exception;
  };

  mutex mutex_;
  atomic<bool> has_errands_{false};
  list<errand> errands_;
  list<thrown> exceptions_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
