// Frees device memory in stream order, as soon as its last reference goes.
//
// The free goes on a stream of the user's that already follows every use, if we own one. Making
// such a stream wait for the others would hold up unrelated work, and a foreign stream may be gone.
// So in other cases it goes on a release stream: one of the library's own, which waits for the
// uses. There is one for each set of streams, so a stalled stream delays only its own buffers.
//
// That costs a microsecond, so small blocks take shorter ways, which can keep up to `batch_bytes`
// of each stream's memory from cudaMalloc for a little longer.
#pragma once

#include <cudasafe/detail/lifetime/streams.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Half of the smallest amount that a pool takes from the device.
inline constexpr std::int64_t batch_bytes = 16 << 20;

// Under the lock.
inline bool follows_uses(const timeline& line, const resource& item) noexcept {
  for (const mark use : item.tracking.uses) {
    if (!line.follows(use)) return false;
  }
  return line.context.device == item.device && line.bound != timeline::binding::none &&
         line.context.ended.load() == cudaSuccess;
}

// Under the lock. The stream that allocated the memory comes first, since it is likely to want it
// again.
inline timeline* stream_after_uses(const resource& item) noexcept {
  timeline* allocator = item.tracking.allocated_on;
  if (follows_uses(*allocator, item)) return allocator;
  for (const mark use : item.tracking.uses) {
    if (use.line->bound == timeline::binding::owned && follows_uses(*use.line, item))
      return use.line;
  }
  return nullptr;
}

// Under the lock. Counts the block in the timeline's `delayed_bytes`, if there is room.
inline bool may_delay(timeline& line, const resource& item) noexcept {
  if (line.small_frees == nullptr && line.completed(line.last_free)) line.delayed_bytes = 0;
  if (line.delayed_bytes + item.bytes >= batch_bytes) return false;
  line.delayed_bytes += item.bytes;
  return true;
}

// Null if it cannot be made. The caller is counted in its `loans`, which keeps it from reuse.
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

// Under the lock. Lets the streams that allocated and used the memory take it back, at their next
// allocation or sync: see reuse_freed_memory.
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

// `awaited` is null on a user's stream, and on a release stream is what that must wait for first.
CUDASAFE_OUTLINED inline bool free_on(timeline& line, resource& item, const mark_set* awaited) {
  if (!may_touch(line.context)) return false;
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
    swallow(status, "freeing device memory");
    ++item.tracking.failed_frees;
    return false;
  }
  const mark freed = line.advance();
  bool ends_batch = false;
  if (const registry_lock state; true) {
    if (line.last_free < freed.tick) line.due = line.last_free = freed.tick;
    state->watch(line);
    // Freeing may itself run work that needs what the item keeps.
    if (!item.tracking.kept.empty()) item.tracking.uses.add(freed);
    ends_batch = awaited != nullptr && (line.delayed_bytes += item.bytes) >= batch_bytes;
    if (ends_batch) {
      line.delayed_bytes = 0;
      offer_for_reuse(line, freed, *item.tracking.allocated_on);
    }
  }
  if (ends_batch || !loan.open_to_background()) record_progress(line, loan.stream());
  // The GPU had finished with a large buffer, so cudaMalloc can have it without delay.
  if ((ends_batch || item.bytes >= batch_bytes) && item.tracking.uses.size() == 0) poll(line);
  return true;
}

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
  // The pool outlives a context that the user has destroyed.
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
    // What a holder's free does, later calls on its stream may expect to see.
    const bool holder = !item.tracking.kept.empty();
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
      // The stream may have been given long work since. But if the user has its handle, raw calls
      // on it may be using the memory.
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

// Frees what was left for an allocation on `stream`, whose own event will cover that. Returns those
// resources, to be disposed of.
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

// The pool gives a stream memory that was freed on another only if it has waited for that free. So
// this makes `stream` wait for each batch whose own waits it has made already, which delays
// nothing.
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
  // A failure costs only memory.
  for (const mark freed : joined) order_after(line, stream, freed);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
