// Vector clocks that say which work may be ordered before which. Wherever the library cannot see,
// they assume order, so that what they call unordered is so.
#pragma once

#include <cudasafe/detail/hazards/access_history.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// What comes before some point of the program.
struct vector_clock {
  mark_set marks;
  // Raw waits may have put that point after any escaped work with a number up to this.
  std::uint64_t raw_waits_until = 0;

  void join(const vector_clock& other) {
    if (&other == this) return;
    for (const mark point : other.marks) marks.add(point);
    raw_waits_until = std::max(raw_waits_until, other.raw_waits_until);
  }
};

// The caller holds the sanitizer's lock.
class happens_before {
 public:
  std::uint64_t next_number() noexcept { return ++count_; }

  // What the stream's next work will come after.
  vector_clock& clock_of(timeline& line) {
    vector_clock& clock = clocks_[&line];
    if (line.has_raw_calls.load()) allow_raw_waits(clock);
    return clock;
  }

  // Puts `clock` after `point`, and after all that its stream has waited for so far.
  void join(vector_clock& clock, mark point) {
    clock.join(clock_of(*point.line));
    clock.marks.add(point);
  }

  void allow_raw_waits(vector_clock& clock) const noexcept { clock.raw_waits_until = count_; }

  // Work escapes once other code can order something after it unseen: through a raw handle, or by
  // learning on the host that it has finished.
  void escape(mark point) { join(escaped_, point); }
  void escape(const vector_clock& clock) { escaped_.join(clock); }
  [[nodiscard]] bool has_escaped(mark point) const noexcept { return escaped_.marks.covers(point); }

  void host_saw(mark point) { join(host_, point); }
  void host_saw(const vector_clock& clock) { host_.join(clock); }
  [[nodiscard]] bool host_has_seen(mark point) const noexcept { return host_.marks.covers(point); }

  // An enqueued function may have waited for its stream, although more work followed the wait.
  void host_may_have_seen(mark point) { join(perhaps_host_, point); }

  [[nodiscard]] bool may_precede(const work_record& earlier, const vector_clock& clock) const {
    const mark point = earlier.point();
    return clock.marks.covers(point) || host_has_seen(point) || perhaps_host_.marks.covers(point) ||
           (has_escaped(point) && earlier.number <= clock.raw_waits_until);
  }

 private:
  std::uint64_t count_ = 0;
  std::unordered_map<const timeline*, vector_clock> clocks_;
  vector_clock escaped_;
  vector_clock host_;
  vector_clock perhaps_host_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
