// The host's waits for marks.
#pragma once

#include <ctime>
#include <cudasafe/runtime/ledger_lock.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

CUDASAFE_OUTLINED inline cudaError_t try_wait(mark point) {
  cudaEvent_t event = nullptr;
  {
    const ledger_lock books;
    if (point.line->reached(point.tick)) return cudaSuccess;
    const cudaError_t status = point.line->cover(point.tick);
    if (status != cudaSuccess) return status;
    event = point.line->event_for(point.tick);
    ++point.line->waiters;
  }
  const spare_captures relaxed;
  const cudaError_t status = cudaEventSynchronize(event);
  const ledger_lock books;
  --point.line->waiters;
  if (status == cudaSuccess) point.line->finish(point.tick);
  return forget(status);
}

CUDASAFE_OUTLINED inline void wait_for(const mark_set& points, source_line where) {
  for (const mark point : points) require(try_wait(point), "waiting for the GPU", where);
}

// Every use so far, through holders too, as far as they can be seen.
inline mark_set visible_uses(const resource& item, source_line where) {
  // The driver tells us of a foreign graph's end from its own thread, a moment later.
  const std::clock_t patience = CLOCKS_PER_SEC / 10;
  for (std::clock_t start = 0;;) {
    mark_set uses;
    {
      const ledger_lock books;
      const resource* obstacle = item.gather_uses(uses);
      if (obstacle == nullptr) return uses;
      if (!obstacle->uses_unseen)
        fail(
            "an open capture refers to the buffer, and has only recorded its work; read it after "
            "the launch",
            {}, where);
    }
    if (start == 0) start = std::clock();
    if (std::clock() - start > patience) {
      fail(
          "a graph that cudasafe did not capture refers to the buffer, and its launches cannot be "
          "seen; destroy that graph first",
          {}, where);
    }
    collect();
  }
}

// Waits until the memory of every destroyed buffer can be reused. A stream that someone else is
// capturing cannot be waited for, and is passed over.
CUDASAFE_COLD inline void finish_pending_releases(source_line where) {
  for (bool waited = true; waited;) {
    collect();
    mark_set pending;
    if (const ledger_lock books; true) {
      for (const mark point : books->pending_releases()) {
        if (!point.line->reached(point.tick)) pending.add(point);
      }
    }
    waited = false;
    for (const mark point : pending) {
      const cudaError_t status = try_wait(point);
      if (status == cudaErrorStreamCaptureUnsupported || status == cudaErrorNotReady) continue;
      require(status, "waiting for pending releases", where);
      waited = true;
    }
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
