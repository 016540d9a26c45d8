// Lets the temporary buffers of a stream capture share physical memory.
//
// When a buffer is created, it is not known whether it will be destroyed inside the capture or will
// hold state between launches. So it goes in a range of virtual addresses with physical memory of
// its own: alone if it is large, and otherwise packed with others in a slab. Once all the buffers
// of a range have been destroyed inside the capture, the range is remapped onto the memory of
// earlier ranges whose uses in the graph all precede its own. No work runs during a capture, so the
// remapping is invisible, and the graph's nodes and edges do not change.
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

// The temporaries of one capture. The capture's `contents` resource keeps this object alive, and
// also every block that it lists.
class capture_temporaries final : public resource {
 public:
  // Whether a buffer should come from here, and not from the pool. A capture's first small buffers
  // do not, so that a small graph does not cost a whole slab.
  CUDASAFE_COLD bool accepts(const stream_handle& stream, index64 wanted) {
    const std::size_t unit = mapping_unit(stream.device);
    if (unit == 0) return false;
    const std::size_t size = packed_size(wanted);
    return size >= unit / 2 || small_bytes_.fetch_add(size) + size > unit;
  }

  // Returns null if the device is out of memory.
  CUDASAFE_COLD owner<mapped_memory> allocate(const stream_handle& stream, capture_record& capture,
                                              index64 wanted, source_line where) {
    const relaxed_capture_guard relaxed;
    const std::size_t unit = mapping_unit(stream.device);
    const std::size_t size = packed_size(wanted);
    const bool is_small = size < unit / 2;
    owner<mapped_memory> block;
    if (is_small) block = take_from_slab(*stream.context, size);
    const bool needs_range = !block;
    if (needs_range) {
      if (is_small) replace_slab(nullptr, 0);
      share_dead_blocks(stream.native, where);
      block = open_range(*stream.context, size, unit, where);
      if (!block) return {};
    }

    capture_history& uses = block->uses_in_capture;
    uses.capture_id = capture.id;
    uses.contents = capture.contents;
    // Raw CUDA calls on the stream may use the block from this point on, so count that as a use.
    capture_frontier now;
    now.read(stream.native);
    uses.add_use(now, stream.native);
    keep(*capture.contents, *block);
    if (is_small && needs_range) replace_slab(&block->range, size);
    const scoped_lock lock(mutex_);
    new_blocks_.push_back(
        {&*block, stream.native, stream.owned != nullptr ? &this_thread() : nullptr});
    return block;
  }

  // Shares the memory of the last temporaries. `origin` must still be capturing.
  CUDASAFE_COLD void finish(cudaStream_t origin, source_line where) {
    const relaxed_capture_guard relaxed;
    replace_slab(nullptr, 0);
    share_dead_blocks(origin, where);
  }

 private:
  struct live_block {
    mapped_memory* block;
    cudaStream_t stream;  // the stream that allocated it
    // The allocating thread if the library owns that stream, and otherwise null. An owned stream
    // lasts as long as the capture, so this thread can still query it.
    const thread_state* thread;
  };

  // Physical memory of a range with no live buffer, which later ranges may reuse.
  struct free_part {
    physical_memory* part;
    const address_range* last_user;
    std::uint64_t retired_at;  // the value of `retired_count_` just after `last_user` was remapped
  };

  // Buffers are aligned as the pool aligns them.
  static std::size_t packed_size(index64 wanted) {
    return static_cast<std::size_t>(round_up(wanted, 512));
  }

  // Returns a block at the start of a new range, or null if the device is out of memory.
  CUDASAFE_COLD owner<mapped_memory> open_range(context_record& home, std::size_t size,
                                                std::size_t unit, source_line where) {
    const auto whole = static_cast<std::size_t>(round_up(size, unit));
    // Reserve enough addresses for the largest physical allocation that it could be remapped onto.
    address_range& range = *new address_range(home, whole, 2 * whole + largest_.load(), where);
    range.occupants.store(1);
    range.retired_before = retired_count_.load();
    auto block = owner<mapped_memory>::make(range, std::size_t{0}, size);
    physical_memory* own = physical_memory::create(home.device, whole, where);
    if (own == nullptr) return {};
    require(range.append(*own), "mapping device memory", where);
    return block;
  }

  // Returns null if the open slab has no room.
  CUDASAFE_COLD owner<mapped_memory> take_from_slab(const context_record& home, std::size_t size) {
    address_range* slab = nullptr;
    std::size_t offset = 0;
    if (const scoped_lock lock(mutex_); true) {
      if (slab_ == nullptr || &slab_->home != &home || slab_used_ + size > slab_->bytes) return {};
      slab = slab_;
      slab->occupants.fetch_add(1);
      offset = std::exchange(slab_used_, slab_used_ + size);
    }
    return owner<mapped_memory>::make(*slab, offset, size);
  }

  CUDASAFE_COLD void replace_slab(address_range* next, std::size_t used) {
    if (next != nullptr) next->occupants.fetch_add(1);
    const scoped_lock lock(mutex_);
    if (slab_ != nullptr) closed_slabs_.push_back(slab_);
    slab_ = next;
    slab_used_ = used;
  }

  // Remaps the ranges whose last buffer has been destroyed since the last call. Only one thread
  // does so at a time. Another thread that calls this meanwhile skips it, and does not wait.
  CUDASAFE_COLD void share_dead_blocks(cudaStream_t calling, source_line where) {
    if (busy_.exchange(true)) return;
    list<address_range*> closed;
    if (const scoped_lock lock(mutex_); true) {
      for (const live_block entry : new_blocks_) live_blocks_.push_back(entry);
      for (address_range* slab : closed_slabs_) closed.push_back(slab);
      new_blocks_.clear();
      closed_slabs_.clear();
    }
    cudaError_t status = cudaSuccess;
    for (address_range* slab : closed) vacate(*slab, status, where);
    live_blocks_.erase_if([&](live_block entry) {
      mark_set initialization;
      const bool may_query_stream = entry.stream == calling || entry.thread == &this_thread();
      if (!may_query_stream || !died_in_capture(*entry.block, initialization)) return false;
      // Raw CUDA calls on the block's stream may have used it until now.
      capture_frontier now;
      now.read(entry.stream);
      entry.block->range.uses.add_use(now, entry.stream);
      for (const mark point : initialization) {
        if (status == cudaSuccess) status = try_wait(point);
      }
      vacate(entry.block->range, status, where);
      return true;
    });
    busy_.store(false);
    require(status, "sharing the memory of a capture's temporaries", where);
  }

  // Removes one occupant from the range, and shares its memory if that was the last.
  CUDASAFE_COLD void vacate(address_range& range, cudaError_t& status, source_line where) noexcept {
    if (range.occupants.fetch_add(-1) > 1 || range.uses.incomplete.load()) return;
    try {
      if (status == cudaSuccess) status = share(range, where);
    } catch (const cuda_error& failure) {
      status = failure.code();
    }
  }

  // The indices in `free_` of the recent parts that were already free when the range was created,
  // and whose uses in the graph all precede the range's.
  [[nodiscard]] list<std::size_t> usable_by(const address_range& dead) const {
    constexpr std::size_t most_candidates = 64;
    list<std::size_t> usable;
    const address_range* checked = nullptr;
    bool finished = false;
    const std::size_t oldest = free_.size() > most_candidates ? free_.size() - most_candidates : 0;
    for (std::size_t i = oldest; i < free_.size(); ++i) {
      const free_part& candidate = free_[i];
      if (candidate.retired_at > dead.retired_before || candidate.part->device != dead.home.device)
        continue;
      if (std::exchange(checked, candidate.last_user) != candidate.last_user)
        finished = checked->uses.ends_before(dead.uses);
      if (finished) usable.push_back(i);
    }
    return usable;
  }

  // Picks the smallest part that is large enough, or else the largest part, until the range is
  // covered or no part is left. Returns the number of bytes covered.
  CUDASAFE_COLD std::size_t choose(const address_range& dead, list<physical_memory*>& chosen) {
    const std::size_t needed = dead.bytes;
    const list<std::size_t> usable = usable_by(dead);
    std::size_t covered = 0;
    while (covered < needed) {
      free_part* best = nullptr;
      for (const std::size_t position : usable) {
        const physical_memory* part = free_[position].part;
        if (part == nullptr || covered + part->bytes > dead.capacity()) continue;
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

  CUDASAFE_COLD cudaError_t share(address_range& dead, source_line where) {
    const std::size_t needed = dead.bytes;
    list<physical_memory*> chosen;
    const std::size_t covered = choose(dead, chosen);
    cudaError_t status = cudaSuccess;
    if (covered > 0) {
      dead.unmap();
      for (physical_memory* part : chosen) {
        part->references.fetch_add(1);
        if (const cudaError_t mapped = dead.append(*part); mapped != cudaSuccess) status = mapped;
      }
    }
    if (covered > 0 && covered < needed) {
      // Growing by at least a quarter keeps the number of parts small when each temporary is a
      // little larger than the one before.
      const auto least =
          static_cast<std::size_t>(round_up(covered / 4, mapping_unit(dead.home.device)));
      physical_memory* rest = physical_memory::create(
          dead.home.device, needed - covered > least ? needed - covered : least, where);
      if (status == cudaSuccess)
        status = rest != nullptr ? dead.append(*rest) : cudaErrorMemoryAllocation;
    }
    const std::uint64_t retired_at = retired_count_.fetch_add(1) + 1;
    for (physical_memory* part : dead.parts()) {
      free_.push_back({part, &dead, retired_at});
      if (part->bytes > largest_.load()) largest_.store(part->bytes);
    }
    return status;
  }

  mutex mutex_;  // guards the next four
  list<live_block> new_blocks_;
  list<address_range*> closed_slabs_;
  address_range* slab_ = nullptr;  // the range that takes small buffers
  std::size_t slab_used_ = 0;
  atomic<bool> busy_;  // only the thread that sets it may use `live_blocks_` and `free_`
  list<live_block> live_blocks_;
  list<free_part> free_;
  atomic<std::uint64_t> retired_count_;
  atomic<std::size_t> largest_;
  atomic<std::size_t> small_bytes_;
};

CUDASAFE_COLD inline capture_temporaries& temporaries_of(capture_record& capture) {
  if (capture.temporaries.load() == nullptr) {
    const auto fresh = owner<capture_temporaries>::make();
    keep(*capture.contents, *fresh);
    resource* none = nullptr;
    capture.temporaries.compare_exchange(none, &*fresh);
  }
  return *static_cast<capture_temporaries*>(capture.temporaries.load());
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
