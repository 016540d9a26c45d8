// Frees device memory in stream order, as soon as its last reference goes.
//
// The free goes on a stream of the user's that already follows every use, if we own one. Making
// such a stream wait for the others would hold up unrelated work, and a foreign stream may be gone.
// So in other cases it goes on a release stream: one of the library's own, which waits for the
// uses. There is one for each set of streams, so a stalled stream delays only its own buffers.
#pragma once

#include <cudasafe/detail/lifetime/streams.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Below this, frees are not worth an event of their own.
inline constexpr std::int64_t batch_bytes = 16 << 20;

// Under the lock.
inline timeline* owned_stream_after(const mark_set& uses, int device) noexcept {
  for (const mark candidate : uses) {
    timeline& line = *candidate.line;
    bool suits = line.bound == timeline::binding::owned && line.context.device == device;
    for (auto use = uses.begin(); suits && use != uses.end(); ++use) suits = line.follows(*use);
    if (suits) return &line;
  }
  return nullptr;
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

// Under the lock. Lets the stream that allocated the memory have it again: see reuse_freed_memory.
inline void offer_for_reuse(timeline& release, mark freed, timeline* allocator) {
  constexpr std::size_t most_batches = 16;
  release.followed.drop_completed();
  if (allocator == nullptr || release.followed.size() > free_batch::most_awaited) return;
  free_batch batch{freed, {}};
  for (std::size_t i = 0; const mark point : release.followed) batch.awaited[i++] = point;
  if (allocator->reusable.size() == most_batches) allocator->reusable.erase_front(1);
  allocator->reusable.push_back(batch);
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
    ends_batch = awaited != nullptr && (line.unbatched_bytes += item.bytes) >= batch_bytes;
    if (ends_batch) {
      line.unbatched_bytes = 0;
      offer_for_reuse(line, freed, item.tracking.allocated_on);
    }
  }
  if (ends_batch || !loan.open_to_background()) record_progress(line, loan.stream());
  // The GPU had finished with a large buffer, so cudaMalloc can have it without delay.
  if (ends_batch && awaited->size() == 0) poll(line);
  return true;
}

// False if the memory must wait for a later try.
CUDASAFE_OUTLINED inline bool free_in_stream_order(resource& item) {
  // The pool outlives a context that the user has destroyed.
  context_record* context = item.context;
  if (!may_touch(*context)) return false;
  if (!still_exists(*context))
    context = process_state<known_contexts>().primary[item.device].load();
  if (context == nullptr || context->ended.load() != cudaSuccess) return true;

  // Nothing refers to the item any more, so only this thread changes its marks.
  mark_set& uses = item.tracking.uses;
  timeline* line = nullptr;
  if (const registry_lock state; true) {
    uses.drop_completed();
    line = owned_stream_after(uses, item.device);
  }
  if (line != nullptr && free_on(*line, item, nullptr)) return true;
  line = release_stream_for(*context, uses);
  const bool freed = line != nullptr && free_on(*line, item, &uses);
  if (const registry_lock state; line != nullptr) --line->loans;
  constexpr int most_failures = 3;
  return freed || context->ended.load() != cudaSuccess ||
         item.tracking.failed_frees >= most_failures;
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
