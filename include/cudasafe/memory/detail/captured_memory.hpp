// Lets the large temporary buffers of a stream capture share physical memory.
//
// When a buffer is created, it is not known whether it will be destroyed inside the capture or will
// hold state between launches. So it gets its own virtual addresses and physical memory. If it is
// destroyed inside the capture, its addresses are remapped onto the memory of earlier temporaries
// whose uses in the graph all precede its own. No work runs during a capture, so the remapping is
// invisible, and the graph's nodes and edges do not change.
#pragma once

#include <cudasafe/detail/lifetime/captures.hpp>
#include <cudasafe/detail/lifetime/stream_handle.hpp>
#include <cudasafe/memory/detail/mapped_memory.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The allocation granularity of physical memory, which is 2 MiB on current GPUs. It is 0 if the
// device does not support virtual memory management.
CUDASAFE_COLD inline std::size_t mapping_unit(int device) {
  const virtual_memory::properties wanted = virtual_memory::on(device);
  std::size_t unit = 0;
  return process_state<virtual_memory>().granularity(&unit, &wanted, 0) == cudaSuccess ? unit : 0;
}

// A smaller buffer would waste more than half of its physical allocation.
inline bool worth_sharing(int device, index64 bytes) {
  const std::size_t unit = mapping_unit(device);
  return unit != 0 && bytes >= unit / 2;
}

// The temporaries of one capture. The capture's `contents` resource keeps this object alive, and
// also every block that it lists.
class capture_temporaries final : public resource {
 public:
  // Returns null if the device is out of memory.
  CUDASAFE_COLD owner<mapped_memory> allocate(const stream_handle& stream, capture_record& capture,
                                              index64 wanted, source_line where) {
    const relaxed_capture_guard relaxed;
    const auto size = static_cast<std::size_t>(round_up(wanted, mapping_unit(stream.device)));
    // Only one thread remaps blocks at a time. Another thread that allocates meanwhile skips this
    // step, and does not wait.
    if (!busy_.exchange(true)) {
      const cudaError_t status = share_dead_blocks(stream.native, where);
      busy_.store(false);
      require(status, "sharing the memory of a capture's temporaries", where);
    }

    // Reserve enough addresses for the largest physical allocation that it could be remapped onto.
    auto block = owner<mapped_memory>::make(*stream.context, 2 * size + largest_.load(), where);
    physical_memory* own = physical_memory::create(stream.device, size, where);
    if (own == nullptr) return {};
    require(block->append(*own), "mapping device memory", where);
    block->bytes = static_cast<std::int64_t>(size);
    capture_history& uses = block->uses_in_capture;
    uses.capture_id = capture.id;
    uses.contents = capture.contents;
    // Raw CUDA calls on the stream may use the block from this point on, so count that as a use.
    capture_frontier now;
    now.read(stream.native);
    uses.add_use(now, stream.native);
    keep(*capture.contents, *block);
    const scoped_lock lock(mutex_);
    new_blocks_.push_back({&*block, retired_count_.load(), stream.native,
                           stream.owned != nullptr ? &this_thread() : nullptr});
    return block;
  }

 private:
  struct live_block {
    mapped_memory* block;
    std::uint64_t retired_before;  // the value of `retired_count_` at its allocation
    cudaStream_t stream;           // the stream that allocated it
    // The allocating thread if the library owns that stream, and otherwise null. An owned stream
    // lasts as long as the capture, so this thread can still query it.
    const thread_state* thread;
  };

  // Physical memory of a destroyed temporary, which later temporaries may reuse.
  struct free_part {
    physical_memory* part;
    const mapped_memory* last_user;
    std::uint64_t retired_at;  // the value of `retired_count_` just after `last_user` was remapped
  };

  // Remaps the blocks whose buffers have been destroyed since the last call.
  CUDASAFE_COLD cudaError_t share_dead_blocks(cudaStream_t allocating, source_line where) noexcept {
    if (const scoped_lock lock(mutex_); true) {
      for (const live_block entry : new_blocks_) live_blocks_.push_back(entry);
      new_blocks_.clear();
    }
    cudaError_t status = cudaSuccess;
    live_blocks_.erase_if([&](live_block entry) {
      mark_set initialization;
      const bool may_query_stream = entry.stream == allocating || entry.thread == &this_thread();
      if (!may_query_stream || !died_in_capture(*entry.block, initialization)) return false;
      // Raw CUDA calls on the block's stream may have used it until now.
      capture_frontier now;
      now.read(entry.stream);
      entry.block->uses_in_capture.add_use(now, entry.stream);
      if (entry.block->uses_in_capture.incomplete.load()) return true;
      for (const mark point : initialization) {
        if (status == cudaSuccess) status = try_wait(point);
      }
      try {
        if (status == cudaSuccess) status = share(entry, where);
      } catch (const cuda_error& failure) {
        status = failure.code();
      }
      return true;
    });
    return status;
  }

  // The indices in `free_` of the recent parts that were already free when the block was allocated,
  // and whose uses in the graph all precede the block's.
  [[nodiscard]] list<std::size_t> usable_by(live_block dead) const {
    constexpr std::size_t most_candidates = 64;
    list<std::size_t> usable;
    const mapped_memory* checked = nullptr;
    bool finished = false;
    const std::size_t oldest = free_.size() > most_candidates ? free_.size() - most_candidates : 0;
    for (std::size_t i = oldest; i < free_.size(); ++i) {
      const free_part& candidate = free_[i];
      if (candidate.retired_at > dead.retired_before ||
          candidate.part->device != dead.block->device)
        continue;
      if (std::exchange(checked, candidate.last_user) != candidate.last_user)
        finished = checked->uses_in_capture.ends_before(dead.block->uses_in_capture);
      if (finished) usable.push_back(i);
    }
    return usable;
  }

  // Picks the smallest part that is large enough, or else the largest part, until the block is
  // covered or no part is left. Returns the number of bytes covered.
  CUDASAFE_COLD std::size_t choose(live_block dead, list<physical_memory*>& chosen) {
    const auto needed = static_cast<std::size_t>(dead.block->bytes);
    const list<std::size_t> usable = usable_by(dead);
    std::size_t covered = 0;
    while (covered < needed) {
      free_part* best = nullptr;
      for (const std::size_t position : usable) {
        const physical_memory* part = free_[position].part;
        if (part == nullptr || covered + part->bytes > dead.block->capacity()) continue;
        const bool better = best == nullptr || (best->part->bytes < needed - covered
                                                    ? part->bytes > best->part->bytes
                                                    : part->bytes >= needed - covered &&
                                                          part->bytes < best->part->bytes);
        if (better) best = &free_[position];
      }
      if (best == nullptr) break;
      covered += best->part->bytes;
      chosen.push_back(std::exchange(best->part, nullptr));
    }
    free_.erase_if([](const free_part& entry) { return entry.part == nullptr; });
    return covered;
  }

  CUDASAFE_COLD cudaError_t share(live_block dead, source_line where) {
    mapped_memory& block = *dead.block;
    const auto needed = static_cast<std::size_t>(block.bytes);
    list<physical_memory*> chosen;
    const std::size_t covered = choose(dead, chosen);
    cudaError_t status = cudaSuccess;
    if (covered > 0) {
      block.unmap();
      for (physical_memory* part : chosen) {
        part->references.fetch_add(1);
        if (const cudaError_t mapped = block.append(*part); mapped != cudaSuccess) status = mapped;
      }
    }
    if (covered > 0 && covered < needed) {
      // Growing by at least a quarter keeps the number of parts small when each temporary is a
      // little larger than the one before.
      const auto least =
          static_cast<std::size_t>(round_up(covered / 4, mapping_unit(block.device)));
      physical_memory* rest = physical_memory::create(
          block.device, needed - covered > least ? needed - covered : least, where);
      if (status == cudaSuccess)
        status = rest != nullptr ? block.append(*rest) : cudaErrorMemoryAllocation;
    }
    const std::uint64_t retired_at = retired_count_.fetch_add(1) + 1;
    for (physical_memory* part : block.parts()) {
      free_.push_back({part, &block, retired_at});
      if (part->bytes > largest_.load()) largest_.store(part->bytes);
    }
    return status;
  }

  mutex mutex_;  // guards `new_blocks_`
  list<live_block> new_blocks_;
  atomic<bool> busy_;  // only the thread that sets it may use `live_blocks_` and `free_`
  list<live_block> live_blocks_;
  list<free_part> free_;
  atomic<std::uint64_t> retired_count_;
  atomic<std::size_t> largest_;
};

CUDASAFE_COLD inline owner<memory_block> allocate_in_capture(const stream_handle& stream,
                                                             capture_record& capture, index64 bytes,
                                                             source_line where) {
  if (capture.temporaries.load() == nullptr) {
    const auto fresh = owner<capture_temporaries>::make();
    keep(*capture.contents, *fresh);
    resource* none = nullptr;
    capture.temporaries.compare_exchange(none, &*fresh);
  }
  return static_cast<capture_temporaries*>(capture.temporaries.load())
      ->allocate(stream, capture, bytes, where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
