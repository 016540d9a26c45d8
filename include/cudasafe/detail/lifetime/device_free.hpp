// Frees device memory in stream order, as soon as its last reference is dropped.
//
// If one of the user's owned streams is already ordered after every use, the free is enqueued
// there. Making a user's stream wait for the other uses would delay unrelated work, and a foreign
// stream may have been destroyed. So in other cases the free goes on a release stream: a stream of
// the library's own, which waits for the uses. There is one for each set of streams, so a stalled
// stream delays only its own buffers.
//
// That costs a microsecond, so small blocks take shortcuts. Those can keep up to `batch_bytes` of
// each stream's memory from cudaMalloc for a little longer.
#pragma once

#include <cudasafe/detail/lifetime/streams.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Half of the smallest amount that a pool takes from the device.
inline constexpr std::int64_t batch_bytes = 16 << 20;

// Requires the lock.
inline bool follows_uses(const timeline& line, const resource& item) noexcept {
  for (const mark use : item.tracking.uses) {
    if (!line.follows(use)) return false;
  }
  return line.context.device == item.device && line.bound != timeline::binding::none &&
         line.context.ended.load() == cudaSuccess;
}

CUDASAFE_COLD inline bool allocating_stream_follows_uses(resource& item) {
  const registry_lock state;
  const timeline& line = *item.tracking.allocated_on;
  return line.key == item.tracking.allocated_key && follows_uses(line, item);
}

// Requires the lock. Returns a stream that is ordered after every use of the item, or null. The
// stream that allocated the memory is preferred, since it is the most likely to reuse it.
inline timeline* stream_after_uses(const resource& item) noexcept {
  timeline* allocator = item.tracking.allocated_on;
  if (follows_uses(*allocator, item)) return allocator;
  for (const mark use : item.tracking.uses) {
    if (use.line->bound == timeline::binding::owned && follows_uses(*use.line, item))
      return use.line;
  }
  return nullptr;
}

// Requires the lock. Adds the block to the timeline's `delayed_bytes` and returns true, unless that
// would reach `batch_bytes`.
inline bool may_delay(timeline& line, const resource& item) noexcept {
  if (line.small_frees == nullptr && line.completed(line.last_free)) line.delayed_bytes = 0;
  if (line.delayed_bytes + item.bytes >= batch_bytes) return false;
  line.delayed_bytes += item.bytes;
  return true;
}

// The release stream for the set of streams in `uses`, or null if it cannot be created. The caller
// is counted in its `loans`, so that it is not reassigned, and must decrement that.
CUDASAFE_OUTLINED inline timeline* release_stream_for(context_record& context,
                                                      const mark_set& uses) {
  std::uint64_t key = 1;
  for (const mark use : uses) key += hash_of(word_of(use.line)) ^ word_of(use.line);
  if (const registry_lock state; true) {
    const word_map& known = state->timelines_of(context).release_streams.by_key;
    if (timeline* line = pointer_in<timeline>(known.get(key))) return ++line->loans, line;
  }
  const context_scope scope(context);
  if (scope.status() != cudaSuccess) return nullptr;
  timeline& line = take_timeline(context, &context_timelines::release_streams);
  const cudaError_t status = line.stream != nullptr ? cudaSuccess : create_stream(line, 0);
  const registry_lock state;
  --line.calls;
  if (status != cudaSuccess) return nullptr;
  line.bound = timeline::binding::owned;
  line.key = key;
  context.timelines->release_streams.by_key[key] = word_of(&line);
  return ++line.loans, &line;
}

// Requires the lock. Lets the streams that allocated and used the memory reuse it, from their next
// allocation or synchronization on: see reuse_freed_memory.
inline void offer_for_reuse(timeline& release, mark freed, timeline& allocator) {
  release.followed.drop_completed();
  if (release.followed.size() > free_batch::most_awaited) return;
  free_batch batch{freed, {}};
  for (std::size_t i = 0; const mark point : release.followed) batch.awaited[i++] = point;
  const auto offer_to = [&](timeline& line) {
    constexpr std::size_t most_batches = 16;
    if (line.reusable.size() == most_batches) line.reusable.erase_front(1);
    line.reusable.push_back(batch);
  };
  offer_to(allocator);
  for (const mark point : release.followed) {
    if (point.line != &allocator) offer_to(*point.line);
  }
}

// Enqueues the free on `line`, and returns whether it could. On a release stream, `awaited` is the
// uses to wait for first. On a user's stream, it is null.
CUDASAFE_OUTLINED inline bool free_on(timeline& line, resource& item, const mark_set* awaited) {
  if (!may_use_context(line.context)) return false;
  const stream_loan loan(line);
  if (loan.status() != cudaSuccess) return false;
  if (awaited != nullptr) {
    for (const mark use : *awaited) {
      if (order_after(line, loan.stream(), use) != cudaSuccess) return false;
    }
  }
  const relaxed_capture_guard relaxed;
  const cudaError_t status = line.context.observe(item.free_on(loan.stream()));
  if (status != cudaSuccess) {
    report_if_failed(status, "freeing device memory");
    ++item.tracking.failed_frees;
    return false;
  }
  const mark freed = line.advance();
  bool ends_batch = false;
  if (const registry_lock state; true) {
    if (line.last_free < freed.tick) line.event_due = line.last_free = freed.tick;
    state->watch(line);
    // Freeing may itself enqueue work that needs the resources that the item keeps.
    if (!item.tracking.kept.empty()) item.tracking.uses.add(freed);
    ends_batch = awaited != nullptr && (line.delayed_bytes += item.bytes) >= batch_bytes;
    if (ends_batch) {
      line.delayed_bytes = 0;
      offer_for_reuse(line, freed, *item.tracking.allocated_on);
    }
  }
  if (ends_batch || !loan.open_to_background()) record_progress(line, loan.stream());
  // If the GPU had already finished with the memory, poll now, so that cudaMalloc can take a large
  // amount without delay.
  if ((ends_batch || item.bytes >= batch_bytes) && item.tracking.uses.size() == 0) poll(line);
  return true;
}

// A context on `device` that still exists and that this thread may use, or null.
CUDASAFE_COLD inline context_record* surviving_context(int device) noexcept {
  context_record* context = process_state<known_contexts>().primary[device].load();
  if (context != nullptr || this_thread().in_background) return context;
  for (context = process_state<known_contexts>().newest.load(); context != nullptr;
       context = context->older) {
    if (context->device == device && still_exists(*context)) break;
  }
  return context;
}

enum class free_outcome : std::uint8_t { freed, left_for_allocation, failed };

CUDASAFE_OUTLINED inline free_outcome free_in_stream_order(resource& item) {
  // The pool outlives a context that the user has destroyed, so another context can do the free.
  context_record* context = item.context;
  if (!still_exists(*context)) context = surviving_context(item.device);
  if (context == nullptr) return free_outcome::failed;
  if (context->ended.load() != cudaSuccess) return free_outcome::freed;

  // Nothing refers to the item any more, so only this thread changes its marks.
  mark_set& uses = item.tracking.uses;
  timeline* line = nullptr;
  if (const registry_lock state; true) {
    uses.drop_completed();
    line = stream_after_uses(item);
    // A holder's free may enqueue work whose effects later calls on its stream expect to see, so a
    // holder takes neither shortcut below. Nor does the user's code, which may not run in an
    // allocation.
    const bool holder = !item.tracking.kept.empty() || item.runs_user_code;
    if (line != nullptr && line->bound == timeline::binding::foreign) {
      const mark use = uses.size() == 1 ? *uses.begin() : mark{};
      if (!holder && use.line == line && may_delay(*line, item)) {
        push(line->small_frees, item);
        if (line->last_parked < use.tick) line->last_parked = use.tick;
        state->watch(*line);
        return free_outcome::left_for_allocation;
      }
      line = nullptr;
    } else if (line != nullptr && uses.size() == 0 && !holder && !line->exposed &&
               !may_delay(*line, item)) {
      // Use a release stream, because long work may have been enqueued on this one since the last
      // use. That is not safe if the user has its handle, since raw calls on it may be using the
      // memory.
      line = nullptr;
    }
  }
  if (line != nullptr && free_on(*line, item, nullptr)) return free_outcome::freed;
  line = release_stream_for(*context, uses);
  const bool freed = line != nullptr && free_on(*line, item, &uses);
  if (const registry_lock state; line != nullptr) --line->loans;
  constexpr int most_failures = 3;
  const bool done =
      freed || context->ended.load() != cudaSuccess || item.tracking.failed_frees >= most_failures;
  return done ? free_outcome::freed : free_outcome::failed;
}

// Frees the small blocks that were waiting for the next allocation on `stream`. That allocation's
// event will also cover these frees. Returns the resources, which the caller must release.
CUDASAFE_OUTLINED inline resource* free_small_blocks(timeline& line, cudaStream_t stream) {
  resource* blocks = nullptr;
  if (const registry_lock state; line.small_frees != nullptr) {
    blocks = std::exchange(line.small_frees, nullptr);
    line.delayed_bytes = 0;
    line.last_free = line.now().tick + 1;
  }
  const relaxed_capture_guard relaxed;
  for (resource* item = blocks; item != nullptr; item = item->tracking.next) {
    if (line.context.observe(item->free_on(stream)) == cudaSuccess) item->rule = disposal::at_once;
  }
  return blocks;
}

// The pool lets a stream reuse memory that was freed on another stream only after it has waited for
// that free. So this makes `stream` wait for each batch of frees whose dependencies it already
// follows, which delays nothing.
CUDASAFE_OUTLINED inline void reuse_freed_memory(timeline& line, cudaStream_t stream) {
  mark_set joined;
  if (const registry_lock state; true) {
    line.reusable.erase_if([&](const free_batch& batch) {
      for (const mark point : batch.awaited) {
        if (point.line != nullptr && !line.follows(point)) return false;
      }
      joined.add(batch.freed);
      return true;
    });
  }
  // Errors are ignored: a failed wait only means that the memory is reused later.
  for (const mark freed : joined) order_after(line, stream, freed);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
