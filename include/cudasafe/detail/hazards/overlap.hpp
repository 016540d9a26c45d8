// Decides whether two strided accesses share a byte.
#pragma once

#include <algorithm>
#include <cudasafe/detail/lifetime/memory_access.hpp>
#include <numeric>

namespace cudasafe::inline CUDASAFE_ABI::detail {

enum class overlap_answer : std::uint8_t { no, unknown, yes };

// Searches for coordinates at which the sum of coordinate times stride falls in a range. That is
// hard in general, so the search has a limit, which slices of one array stay far below.
class stride_search {
 public:
  void add(memory_access::axis next) noexcept {
    for (int i = 0; i < count_; ++i) {
      if (axes_[i].stride != next.stride) continue;
      axes_[i].count += next.count - 1;
      return;
    }
    int place = count_++;
    for (; place > 0 && axes_[place - 1].stride < next.stride; --place)
      axes_[place] = axes_[place - 1];
    axes_[place] = next;
  }

  overlap_answer reaches(std::int64_t low, std::int64_t high) noexcept {
    for (int i = count_; i-- > 0;) {
      largest_[i] = largest_[i + 1] + axes_[i].stride * (axes_[i].count - 1);
      divisor_[i] = std::gcd(divisor_[i + 1], axes_[i].stride);
    }
    if (search(0, low, high)) return overlap_answer::yes;
    return steps_left_ > 0 ? overlap_answer::no : overlap_answer::unknown;
  }

 private:
  static constexpr int most = 2 * memory_access::most_axes;

  // NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than the number of axes
  bool search(int depth, std::int64_t low, std::int64_t high) noexcept {
    low = std::max<std::int64_t>(low, 0);
    high = std::min(high, largest_[depth]);
    if (low > high || depth == count_) return low <= high;
    if (high - high % divisor_[depth] < low) return false;
    const std::int64_t stride = axes_[depth].stride;
    const std::int64_t needed = std::max<std::int64_t>(low - largest_[depth + 1], 0);
    const std::int64_t last = std::min(high / stride, axes_[depth].count - 1);
    for (std::int64_t i = (needed + stride - 1) / stride; i <= last && --steps_left_ > 0; ++i) {
      if (search(depth + 1, low - i * stride, high - i * stride)) return true;
    }
    return false;
  }

  memory_access::axis axes_[most] = {};  // from the largest stride down
  std::int64_t largest_[most + 1] = {};  // the largest sum of the axes from each one on
  std::int64_t divisor_[most + 1] = {};  // what divides every such sum
  int count_ = 0;
  int steps_left_ = 1 << 17;
};

inline overlap_answer find_overlap(const memory_access& a, const memory_access& b) noexcept {
  if (a.first >= b.end() || b.first >= a.end()) return overlap_answer::no;
  if (a.axis_count + b.axis_count == 0 || a.first == b.first) return overlap_answer::yes;
  stride_search sums;
  for (int i = 0; i < a.axis_count; ++i) sums.add(a.axes[i]);
  for (int i = 0; i < b.axis_count; ++i) sums.add(b.axes[i]);
  // Counting b's runs backward from its last makes every stride positive.
  const std::int64_t distance = b.end() - b.run_bytes - a.first;
  return sums.reaches(distance - a.run_bytes + 1, distance + b.run_bytes - 1);
}

// True only if `outer` has every byte of `inner`. It may be false even then.
inline bool contains(const memory_access& outer, const memory_access& inner) noexcept {
  if (outer.axis_count == 0) return outer.first <= inner.first && inner.end() <= outer.end();
  return outer.first == inner.first && outer.run_bytes >= inner.run_bytes &&
         outer.axis_count == inner.axis_count &&
         std::equal(outer.axes, outer.axes + outer.axis_count, inner.axes);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
