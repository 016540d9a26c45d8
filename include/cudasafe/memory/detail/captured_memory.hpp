// Lets the large temporaries of a capture share memory.
//
// When a buffer is made, nobody knows whether it will die inside the capture or hold state between
// launches. So it gets an address and physical memory of its own. If it does die there, its
// address is mapped onto the memory of earlier temporaries that the graph has finished with by
// then. Nothing runs under capture, so nothing notices the exchange, and the graph's nodes and
// edges stay as they were.
#pragma once

#include <cudasafe/detail/lifetime/captures.hpp>
#include <cudasafe/detail/lifetime/stream_handle.hpp>
#include <cudasafe/memory/detail/mapped_memory.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The unit of physical memory, which is 2 MiB so far. Zero if the device cannot map memory.
CUDASAFE_COLD inline std::size_t mapping_unit(int device) {
  const virtual_memory::properties wanted = virtual_memory::on(device);
  std::size_t unit = 0;
  return process_state<virtual_memory>().granularity(&unit, &wanted, 0) == cudaSuccess ? unit : 0;
}

// A smaller buffer would waste more than half its unit.
inline bool worth_sharing(int device, index64 bytes) {
  const std::size_t unit = mapping_unit(device);
  return unit != 0 && bytes >= unit / 2;
}

// One capture's. The capture's contents keep it, and all the blocks that it lists.
class capture_temporaries final : public resource {
 public:
  // Null if memory is short.
  CUDASAFE_COLD owner<mapped_memory> allocate(const stream_handle& stream, capture_record& capture,
                                              index64 wanted, source_line where) {
    const relaxed_capture_guard relaxed;
    const auto size = static_cast<std::size_t>(round_up(wanted, mapping_unit(stream.device)));
    // One thread does this at a time. Another that allocates meanwhile does not wait for it.
    if (!busy_.exchange(true)) {
      const cudaError_t status = share_dead_blocks(stream.native, where);
      busy_.store(false);
      require(status, "sharing the memory of a capture's temporaries", where);
    }

    // With room for the largest part that it could be mapped onto later.
    auto block = owner<mapped_memory>::make(*stream.context, 2 * size + largest_.load(), where);
    physical_memory* own = physical_memory::create(stream.device, size, where);
    if (own == nullptr) return {};
    require(block->append(*own), "mapping device memory", where);
    block->bytes = static_cast<std::int64_t>(size);
    capture_history& uses = block->uses_in_capture;
    uses.capture_id = capture.id;
    uses.contents = capture.contents;
    // Raw calls may use it from here on.
    capture_frontier now;
    now.read(stream.native);
    uses.add_use(now, stream.native);
    keep(*capture.contents, *block);
    const scoped_lock lock(mutex_);
    newborn_.push_back({&*block, deaths_.load(), stream.native,
                        stream.owned != nullptr ? &this_thread() : nullptr});
    return block;
  }

 private:
  struct living_block {
    mapped_memory* block;
    std::uint64_t earlier_deaths;
    cudaStream_t stream;  // that made it
    // The thread that did, if the library owns that stream, which then lasts as long as the
    // capture.
    const thread_state* maker;
  };

  struct free_part {
    physical_memory* part;
    const mapped_memory* last_user;
    std::uint64_t death;  // the number of that block's
  };

  CUDASAFE_COLD cudaError_t share_dead_blocks(cudaStream_t allocating, source_line where) noexcept {
    if (const scoped_lock lock(mutex_); true) {
      for (const living_block entry : newborn_) living_.push_back(entry);
      newborn_.clear();
    }
    cudaError_t status = cudaSuccess;
    living_.erase_if([&](living_block entry) {
      mark_set initialization;
      const bool may_ask = entry.stream == allocating || entry.maker == &this_thread();
      if (!may_ask || !died_in_capture(*entry.block, initialization)) return false;
      // Raw calls on its stream may have used it until now.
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

  // The positions in `free_` of the recent parts that the block could have had from its start.
  [[nodiscard]] list<std::size_t> usable_by(living_block dead) const {
    constexpr std::size_t most_candidates = 64;
    list<std::size_t> usable;
    const mapped_memory* checked = nullptr;
    bool finished = false;
    const std::size_t oldest = free_.size() > most_candidates ? free_.size() - most_candidates : 0;
    for (std::size_t i = oldest; i < free_.size(); ++i) {
      const free_part& candidate = free_[i];
      if (candidate.death > dead.earlier_deaths || candidate.part->device != dead.block->device)
        continue;
      if (std::exchange(checked, candidate.last_user) != candidate.last_user)
        finished = checked->uses_in_capture.ends_before(dead.block->uses_in_capture);
      if (finished) usable.push_back(i);
    }
    return usable;
  }

  // Takes the smallest part that is enough, or else the largest, until `block` is covered.
  CUDASAFE_COLD std::size_t choose(living_block dead, list<physical_memory*>& chosen) {
    const auto needed = static_cast<std::size_t>(dead.block->bytes);
    const list<std::size_t> usable = usable_by(dead);
    std::size_t covered = 0;
    while (covered < needed) {
      free_part* best = nullptr;
      for (const std::size_t position : usable) {
        const physical_memory* part = free_[position].part;
        if (part == nullptr || covered + part->bytes > dead.block->room()) continue;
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

  CUDASAFE_COLD cudaError_t share(living_block dead, source_line where) {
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
      // Growing by a quarter at least keeps the parts few when each temporary is a little larger.
      const auto least =
          static_cast<std::size_t>(round_up(covered / 4, mapping_unit(block.device)));
      physical_memory* rest = physical_memory::create(
          block.device, needed - covered > least ? needed - covered : least, where);
      if (status == cudaSuccess)
        status = rest != nullptr ? block.append(*rest) : cudaErrorMemoryAllocation;
    }
    const std::uint64_t death = deaths_.fetch_add(1) + 1;
    for (physical_memory* part : block.parts()) {
      free_.push_back({part, &block, death});
      if (part->bytes > largest_.load()) largest_.store(part->bytes);
    }
    return status;
  }

  mutex mutex_;  // guards `newborn_`
  list<living_block> newborn_;
  atomic<bool> busy_;  // its holder may use `living_` and `free_`
  list<living_block> living_;
  list<free_part> free_;
  atomic<std::uint64_t> deaths_;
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
