// The one lifetime mechanism: who refers to each resource, and when it may go.
#pragma once

#include <cstdint>
#include <cudasafe/core/error_handler.hpp>
#include <cudasafe/core/list.hpp>
#include <cudasafe/core/threads.hpp>
#include <cudasafe/runtime/device.hpp>
#include <cudasafe/runtime/inbox.hpp>
#include <cudasafe/runtime/resource.hpp>
#include <cudasafe/runtime/timelines.hpp>
#include <cudasafe/runtime/token.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct device_record {
  timeline* service = nullptr;  // our own stream, which never waits for the user's work
  cudaMemPool_t pool = nullptr;
  std::int64_t total_bytes = 0;
  std::uint64_t peer_bits = 0;  // the other devices whose memory this one can reach
  void* stand_in = nullptr;     // what tensor maps of empty tensors point to
  token borrowed;               // shared by views of foreign memory, to say where it is
};

struct capture_record {
  unsigned long long id;
  resource* contents;
};

// A stream that may be used for now, even if it is foreign.
struct stream_in_hand {
  timeline* line = nullptr;
  cudaStream_t stream = nullptr;
};

// Reached only through `ledger_lock`. Nothing that waits for the GPU, and none of the user's code,
// runs under that lock.
class ledger {
 public:
  static constexpr process_part part = process_part::ledger;

  timelines lines;
  device_record devices[max_devices];
  list<capture_record> captures;

  CUDASAFE_OUTLINED token admit(resource& fresh) {
    if (vacant_.empty()) {
      constexpr std::size_t batch = 256;
      slabs_.push_back(new slot[batch]);
      for (std::size_t i = 0; i < batch; ++i) vacant_.push_back(slabs_.back() + i);
    }
    slot& place = *vacant_.back();
    vacant_.pop_back();
    place.occupant = &fresh;
    return token(place);
  }

  // Ends the owner's reference, and makes its views stale.
  CUDASAFE_OUTLINED void evict(slot& place) {
    resource& former = *std::exchange(place.occupant, nullptr);
    // A slot whose generations are used up retires, or an old token could match again.
    if (place.generation++ < token::last_generation) vacant_.push_back(&place);
    release(former);
  }

  CUDASAFE_OUTLINED void release(resource& item) {
    if (--item.references > 0) return;
    for (const mark point : item.ready) {
      if (point.line->due == point.tick && item.kept.empty()) point.line->due = 0;
    }
    if (dispose(item, {})) return;
    for (const mark point : item.uses) refresh(point);
    if (!dispose(item, {})) parked_.push_back(&item);
  }

  // Undoes `holder.keep(item)`.
  void let_go(resource& holder, resource& item) {
    remove_one(holder.kept, &item);
    holder.hand_down(item);
    if (!item.listeners.empty()) {
      holder.listeners.clear();
      for (const resource* other : holder.kept) holder.listen_for(*other);
    }
    release(item);
  }

  // Disposes of what has become free since it was parked.
  CUDASAFE_OUTLINED void collect(stream_in_hand current = {}) {
    for (const errand job : process_state<inbox>().take_errands()) job.run(*this, job.subject);
    if (streams_closing_) retry_closing();
    skipped_collections_ = 0;
    if (parked_.empty()) return;
    mark_set awaited;
    for (const resource* item : parked_) awaited.add(item->uses);
    for (const mark point : awaited) refresh(point);
    parked_.erase_if([&](resource* item) { return dispose(*item, current); });
  }

  // The same at a constant cost per call, however long a stalled stream makes the list.
  void collect_some(stream_in_hand current = {}) {
    constexpr std::size_t items_per_call = 32;
    if (++skipped_collections_ * items_per_call >= parked_.size()) collect(current);
  }

  // Everything that stands between a destroyed buffer and the reuse of its memory.
  [[nodiscard]] mark_set pending_releases() const {
    mark_set pending;
    for (const resource* item : parked_) pending.add(item->uses);
    for (timeline* line : lines.all()) pending.add({line, line->last_free});
    return pending;
  }

  CUDASAFE_COLD void close(timeline& line) {
    note(timelines::close(line), "destroying a stream");
    if (line.bound == timeline::binding::closing) streams_closing_ = true;
  }

  // For the error handler, which is the user's code.
  void note(cudaError_t status, const char* operation) {
    if (status != cudaSuccess) swallowed_.push_back({forget(status), operation});
  }

 private:
  friend class ledger_lock;

  struct swallowed_error {
    cudaError_t status;
    const char* operation;
  };

  CUDASAFE_OUTLINED static void refresh(mark point) {
    if (point.line->reached(point.tick)) return;
    point.line->cover(point.tick);
    point.line->poll();
  }

  CUDASAFE_COLD void retry_closing() {
    streams_closing_ = false;
    for (timeline* line : lines.all()) {
      if (line->bound == timeline::binding::closing) close(*line);
    }
  }

  CUDASAFE_OUTLINED bool dispose(resource& item, stream_in_hand current) {
    const bool free =
        item.rule == disposal::at_once ||
        (item.rule == disposal::after_uses ? finished(item) : free_in_order(item, current));
    if (free) dead_.push_back(&item);
    return free;
  }

  static bool finished(const resource& item) noexcept {
    for (const mark point : item.uses) {
      if (!point.line->reached(point.tick)) return false;
    }
    return true;
  }

  // Frees only on a stream that already follows every use. Making one wait for the others would
  // hold up work that has nothing to do with the buffer.
  bool free_in_order(resource& item, stream_in_hand current) {
    if (current.line != nullptr && free_on(current, item)) return true;
    for (const mark point : item.uses) {
      if (free_on_owned(point.line, item)) return true;
      // A foreign stream that comes first gets the block at its next allocation, and can reuse it.
      const bool foreign = point.line->bound == timeline::binding::foreign;
      if (foreign && follows_uses(*point.line, item) && !finished(item)) return false;
    }
    return free_on_owned(devices[item.device].service, item);
  }

  static bool follows_uses(const timeline& line, const resource& item) noexcept {
    for (const mark point : item.uses) {
      if (!line.follows(point)) return false;
    }
    return true;
  }

  bool free_on_owned(timeline* line, resource& item) {
    return line->bound == timeline::binding::owned && free_on({line, line->stream}, item);
  }

  CUDASAFE_OUTLINED bool free_on(stream_in_hand target, resource& item) {
    if (target.line->device != item.device || !follows_uses(*target.line, item)) return false;
    if (!target.line->surely_not_capturing() && may_be_capturing(target.stream)) return false;
    const spare_captures relaxed;
    const cudaError_t status = item.free_on(target.stream);
    note(status, "freeing device memory");
    if (status == cudaSuccess) {
      const mark freed = target.line->advance();
      target.line->last_free = freed.tick;
      // Freeing may itself run work that needs what the item keeps.
      item.uses.add(freed);
    }
    return status == cudaSuccess || ends_all_work(status);
  }

  mutex mutex_;
  list<slot*> slabs_;
  list<slot*> vacant_;
  list<resource*> parked_;  // unreferenced, but the GPU may still use them
  list<resource*> dead_;    // to be deleted, once the lock is dropped
  list<swallowed_error> swallowed_;
  std::size_t skipped_collections_ = 0;
  bool streams_closing_ = false;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
