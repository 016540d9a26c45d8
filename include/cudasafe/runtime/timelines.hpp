// Finds the timeline of each stream. Guarded by the ledger's lock.
#pragma once

#include <cudasafe/core/check.hpp>
#include <cudasafe/core/list.hpp>
#include <cudasafe/runtime/timeline.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class timelines {
 public:
  // Handles are reused, but stream ids are not.
  timeline& find(int device, unsigned long long stream_id) {
    for (timeline* line : lines_) {
      if (line->stream_id == stream_id && line->device == device &&
          line->bound != timeline::binding::none) {
        return *line;
      }
    }
    timeline& line = vacant(device);
    line.bind(timeline::binding::foreign, stream_id, nullptr);
    return line;
  }

  // Creates a stream. The device must be current.
  CUDASAFE_COLD timeline& open(int device, int priority, source_line where) {
    const spare_captures relaxed;
    timeline& line = vacant(device);
    cudaStream_t stream = nullptr;
    require(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority),
            "creating a stream", where, {{"device", device}, {"priority", priority}});
    unsigned long long id = 0;
    const cudaError_t status = cudaStreamGetId(stream, &id);
    if (status != cudaSuccess) forget(cudaStreamDestroy(stream));
    require(status, "creating a stream", where);
    line.bind(timeline::binding::owned, id, stream);
    return line;
  }

  // Destroys an owned stream, unless it is capturing or its work could not be stamped. Then it
  // stays `closing`, for a later try.
  static cudaError_t close(timeline& line) {
    line.bound = timeline::binding::closing;
    const cudaError_t covered = line.cover(line.now().tick);
    if (!ends_all_work(covered) &&
        (covered != cudaSuccess || line.users > 0 || may_be_capturing(line.stream))) {
      return cudaSuccess;
    }
    const spare_captures relaxed;
    const cudaError_t status = forget(cudaStreamDestroy(line.stream));
    if (status == cudaSuccess || ends_all_work(status))
      line.bind(timeline::binding::none, 0, nullptr);
    return status;
  }

  [[nodiscard]] const list<timeline*>& all() const noexcept { return lines_; }

 private:
  // A foreign stream may come back, so its timeline is taken only when there are this many.
  static constexpr std::size_t crowd = 32;

  CUDASAFE_COLD timeline& vacant(int device) {
    for (timeline* line : lines_) {
      const bool unclaimed = line->bound == timeline::binding::none ||
                             (line->bound == timeline::binding::foreign && lines_.size() >= crowd);
      if (line->device != device || !unclaimed) continue;
      line->poll();
      if (line->idle()) return *line;
    }
    lines_.push_back(new timeline(device));
    return *lines_.back();
  }

  list<timeline*> lines_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
