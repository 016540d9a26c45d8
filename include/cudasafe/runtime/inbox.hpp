// Messages from driver threads, which may neither call CUDA nor wait for the ledger's lock: its
// holder could be inside a CUDA call that waits for them.
#pragma once

#include <atomic>
#include <cudasafe/core/process_state.hpp>
#include <exception>
#include <mutex>
#include <utility>
#include <vector>

namespace cudasafe::detail {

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

  void post(errand job) {
    const std::lock_guard<std::mutex> lock(mutex_);
    errands_.push_back(job);
    has_errands_.store(true, std::memory_order_release);
  }

  std::vector<errand> take_errands() {
    if (!has_errands_.load(std::memory_order_acquire)) return {};
    const std::lock_guard<std::mutex> lock(mutex_);
    has_errands_.store(false, std::memory_order_relaxed);
    return std::exchange(errands_, {});
  }

  // Only a stream's first exception is kept, so a graph that throws at each replay fills nothing.
  void post_exception(unsigned long long stream_id, std::exception_ptr exception) {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (const thrown& earlier : exceptions_) {
      if (earlier.stream_id == stream_id) return;
    }
    exceptions_.push_back({stream_id, std::move(exception)});
  }

  std::exception_ptr take_exception(unsigned long long stream_id) {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (auto entry = exceptions_.begin(); entry != exceptions_.end(); ++entry) {
      if (entry->stream_id != stream_id && entry->stream_id != any_stream) continue;
      std::exception_ptr exception = std::move(entry->exception);
      exceptions_.erase(entry);
      return exception;
    }
    return nullptr;
  }

 private:
  struct thrown {
    unsigned long long stream_id;
    std::exception_ptr exception;
  };

  std::mutex mutex_;
  std::atomic<bool> has_errands_{false};
  std::vector<errand> errands_;
  std::vector<thrown> exceptions_;
};

}  // namespace cudasafe::detail
