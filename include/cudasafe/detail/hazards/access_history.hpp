// The accesses to one resource that later work may conflict with.
#pragma once

#include <chrono>
#include <concepts>
#include <cudasafe/detail/hazards/overlap.hpp>
#include <cudasafe/detail/lifetime/footprint.hpp>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// One piece of work, which all the entries of its accesses share.
struct work_record final : observed_work {
  // Work in one lane runs in order. A lane is a timeline, a capturing stream, or a graph's node.
  void* lane = nullptr;
  std::uint64_t number = 0;  // rises with each piece of work
  operation what{};
  source_line where;
  source_line stream_made_at = nowhere();
  bool auto_ordered = false;
  bool escapes = false;  // see happens_before
  // The sanitizer keeps the work from starting until then, if this is set.
  std::optional<std::chrono::steady_clock::time_point> held_until;

  // Both are known only once the work has been enqueued, which sets `tick` last.
  capture_frontier nodes;
  atomic<std::uint64_t> tick;

  // Runs when the work has been enqueued.
  void (*then)(const work_record&, const submission&) noexcept = nullptr;
  std::shared_ptr<work_record> until_enqueued;

  static std::shared_ptr<work_record> of(const submission& work, const operation& what) {
    auto record = std::make_shared<work_record>();
    record->lane = work.line() != nullptr ? static_cast<void*>(work.line()) : work.stream();
    record->what = what;
    record->where = work.where();
    return record;
  }

  static work_record& keep_until_enqueued(std::shared_ptr<work_record> record) noexcept {
    work_record& kept = *record;
    kept.until_enqueued = std::move(record);
    return kept;
  }

  [[nodiscard]] bool is_enqueued() const noexcept { return tick.load() != 0; }
  [[nodiscard]] mark point() const noexcept { return {static_cast<timeline*>(lane), tick.load()}; }

  void enqueued(const submission& work, mark point) noexcept override {
    const std::shared_ptr<work_record> self = std::move(until_enqueued);
    if (point.line == nullptr) nodes.read(work.stream());
    tick.store(point.line != nullptr ? point.tick : number);
    if (then != nullptr) then(*this, work);
  }
};

class access_history {
 public:
  struct entry {
    memory_access touched;
    std::shared_ptr<work_record> work;
  };

  [[nodiscard]] const std::vector<entry>& entries() const noexcept { return entries_; }

  // Calls `visit(entry, certain)` for each entry of another lane that may conflict with `next`.
  template <std::invocable<const entry&, bool> Visit>
  void for_each_conflict(const memory_access& next, const void* lane, Visit visit) const {
    for (const entry& earlier : entries_) {
      const memory_access& touched = earlier.touched;
      if (earlier.work->lane == lane) continue;
      if (touched.mode == next.mode && next.mode != access_mode::write) continue;
      const overlap_answer shared = find_overlap(touched, next);
      if (shared != overlap_answer::no)
        visit(earlier, shared == overlap_answer::yes && touched.certain && next.certain);
    }
  }

  // The caller has dealt with the conflicts. `is_over(work)` says whether no later work can be
  // unordered with that, and is asked only from time to time.
  template <std::predicate<const work_record&> IsOver>
  void add(const memory_access& next, const std::shared_ptr<work_record>& work, IsOver is_over) {
    if (entries_.size() == 1 && replaces(next, *work, entries_[0])) {
      entries_[0].touched = next;
      entries_[0].work = work;
      return;
    }
    std::erase_if(entries_, [&](const entry& earlier) { return replaces(next, *work, earlier); });
    entries_.push_back({next, work});
    if (entries_.size() < next_cleanup_) return;
    std::erase_if(entries_, [&](const entry& earlier) {
      return earlier.work->is_enqueued() && is_over(*earlier.work);
    });
    if (entries_.size() > most_exact) merge_oldest(*work);
    next_cleanup_ = entries_.size() + std::clamp<std::size_t>(entries_.size(), 8, most_exact / 4);
  }

 private:
  static constexpr std::size_t most_exact = 256;

  // Whether all that conflicts with `earlier` also conflicts with `next`, which comes after it.
  static bool replaces(const memory_access& next, const work_record& work, const entry& earlier) {
    const memory_access& touched = earlier.touched;
    if (earlier.work.get() != &work && !earlier.work->is_enqueued()) return false;
    const bool stronger = earlier.work->lane == work.lane
                              ? (next.mode == access_mode::write || next.mode == touched.mode) &&
                                    (next.certain || !touched.certain)
                              : next.mode == access_mode::write && next.certain && touched.certain;
    return stronger && contains(next, touched);
  }

  // Bounds the memory and the time of a search. The older half of the entries becomes one uncertain
  // entry for each lane and mode, which spans their bytes.
  void merge_oldest(const work_record& newest) {
    std::vector<entry> kept;
    const std::size_t merged = entries_.size() / 2;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      entry& next = entries_[i];
      const auto group = std::ranges::find_if(kept, [&](const entry& other) {
        return i < merged && other.work->lane == next.work->lane &&
               other.touched.mode == next.touched.mode &&
               other.work->is_enqueued() == next.work->is_enqueued() &&
               (next.work->is_enqueued() || (next.work == other.work && &*next.work == &newest));
      });
      if (group == kept.end()) {
        kept.push_back(std::move(next));
        continue;
      }
      const std::intptr_t first = std::min(group->touched.first, next.touched.first);
      const std::intptr_t end = std::max(group->touched.end(), next.touched.end());
      group->touched = {first, end - first, next.touched.mode, false};
      if (group->work->tick.load() < next.work->tick.load()) group->work = std::move(next.work);
    }
    entries_ = std::move(kept);
  }

  std::vector<entry> entries_;
  std::size_t next_cleanup_ = 8;
};

// The histories of the work in one capture or graph, which is ordered by the graph's edges alone.
class graph_histories {
 public:
  access_history& of(const resource& item) { return histories_[item.is_foreign ? nullptr : &item]; }

 private:
  std::unordered_map<const resource*, access_history> histories_;
};

template <std::derived_from<resource_note> Note>
Note& note_in(resource_note*& place) {
  if (place == nullptr) place = new Note;
  return static_cast<Note&>(*place);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
