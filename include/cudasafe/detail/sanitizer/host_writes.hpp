// Finds host writes through an old on_host() span, by comparing checksums of the bytes that the GPU
// has been given. Protecting the pages would also find reads, but would make system calls fail in
// correct programs.
#pragma once

#include <cudasafe/detail/sanitizer/reports.hpp>
#include <string_view>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The bytes of a pinned or managed buffer that one piece of work was given, as they were then.
class host_snapshot {
 public:
  host_snapshot(const resource_access& given, std::shared_ptr<work_record> by)
      : access(given), work(std::move(by)), sum_(checksum()) {}

  [[nodiscard]] bool has_changed() const noexcept { return checksum() != sum_; }

  [[nodiscard]] std::string text() const {
    return opening("a race with the host: it wrote through an old on_host() span while ") +
           text_of(*work) + " still had " +
           text_of(*access.item, access.touched.first, access.touched.end()) +
           ". Call on_host() again, which waits for that work, or use with_host.";
  }

  resource_access access;
  std::shared_ptr<work_record> work;

 private:
  // Of a long range, only the two ends are summed.
  [[nodiscard]] std::size_t checksum() const noexcept {
    constexpr std::size_t at_each_end = 8 << 20;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it was a pointer
    const std::string_view bytes(reinterpret_cast<const char*>(access.touched.first),
                                 static_cast<std::size_t>(access.touched.run_bytes));
    const std::hash<std::string_view> sum;
    if (bytes.size() <= 2 * at_each_end) return sum(bytes);
    return sum(bytes.substr(0, at_each_end)) + 3 * sum(bytes.substr(bytes.size() - at_each_end));
  }

  std::size_t sum_;
};

// Its lock is held while it sums, so no other thread's wait can return and let the host write.
class host_writes {
 public:
  // Watches the bytes until the work starts or, if it only reads them, until the host has waited
  // for it. Nothing else may be writing them.
  void watch(const resource_access& given, const std::shared_ptr<work_record>& work,
             cudaStream_t stream) {
    auto at_start = std::make_unique<start_check>(start_check{*this, {given, work}});
    if (const scoped_lock lock(mutex_); given.touched.mode == access_mode::read) {
      if (read_.size() == most_watched) read_.erase(read_.begin());
      read_.push_back(at_start->snapshot);
    }
    if (clear_last_error(cudaLaunchHostFunc(stream, start_check::run, &*at_start)) == cudaSuccess)
      at_start.release();  // NOLINT(bugprone-unused-return-value): the callback owns it
  }

  // Stops watching the snapshots that `ends` selects, and compares those that `is_evidence` does.
  template <std::predicate<const host_snapshot&> Ends, std::predicate<const host_snapshot&> Test>
  void finish(Ends ends, Test is_evidence) {
    const scoped_lock lock(mutex_);
    std::erase_if(read_, [&](const host_snapshot& snapshot) {
      if (!ends(snapshot)) return false;
      if (is_evidence(snapshot)) compare(snapshot);
      return true;
    });
  }

  [[nodiscard]] bool is_watching() {
    const scoped_lock lock(mutex_);
    return !read_.empty();
  }

  void take_reports(std::vector<std::string>& reports) {
    const scoped_lock lock(mutex_);
    reports.insert(reports.end(), found_.begin(), found_.end());
    found_.clear();
  }

 private:
  static constexpr std::size_t most_watched = 256;

  struct start_check {
    host_writes& owner;
    host_snapshot snapshot;

    static void CUDART_CB run(void* self) {
      const std::unique_ptr<start_check> check(static_cast<start_check*>(self));
      const scoped_lock lock(check->owner.mutex_);
      check->owner.compare(check->snapshot);
    }
  };

  void compare(const host_snapshot& snapshot) {
    if (found_.size() < most_watched && snapshot.has_changed()) found_.insert(snapshot.text());
  }

  mutex mutex_;
  std::vector<host_snapshot> read_;
  std::set<std::string> found_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
