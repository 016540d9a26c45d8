// Allocates and caches pinned and managed memory. Both are cached, because allocating is slow (2 ms
// for 4 MiB of pinned memory) and freeing synchronizes the whole GPU.
#pragma once

#include <unistd.h>

#include <cudasafe/core/narrow.hpp>
#include <cudasafe/detail/support/list.hpp>
#include <cudasafe/detail/support/threads.hpp>
#include <cudasafe/memory/detail/device_memory.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

enum class host_kind : std::uint8_t { pinned, managed };

struct host_block {
  void* address = nullptr;
  std::int64_t bytes = 0;
  host_kind kind = host_kind::pinned;
  context_record* context = nullptr;  // set for a user's context, which frees the block with it
  bool advised = false;               // cudaMemAdvise persists, so such a block is never reused
};

class host_cache {
 public:
  static constexpr process_part part = process_part::host_cache;

  struct totals {
    std::int64_t used = 0;
    std::int64_t cached = 0;
    std::int64_t most_used = 0;  // since the last flush
  };

  // Rounds up to one of eight sizes for each power of two, so that at most an eighth of a block is
  // wasted. The smallest block has 512 bytes.
  static std::int64_t size_class(index64 bytes) noexcept {
    const std::int64_t least = max(bytes, 512);
    const std::int64_t step = std::int64_t{1}
                              << (60 - __builtin_clzll(static_cast<unsigned long long>(least)));
    return round_up(least, step);
  }

  // If a matching block is cached, removes it, stores its address in `wanted`, and returns true.
  bool take(host_block& wanted) {
    const scoped_lock lock(mutex_);
    for (const bin& candidates : bins_) {
      if (!candidates.suits(wanted) || candidates.addresses->empty()) continue;
      wanted.address = candidates.addresses->back();
      candidates.addresses->pop_back();
      totals_.cached -= wanted.bytes;
      count_used(wanted.bytes);
      return true;
    }
    return false;
  }

  void count_new(const host_block& block) {
    const scoped_lock lock(mutex_);
    count_used(block.bytes);
  }

  void put(const host_block& block) {
    const scoped_lock lock(mutex_);
    totals_.used -= block.bytes;
    add(block);
  }

  // Frees all cached blocks.
  void flush(source_line where) {
    if (sizes().cached == 0) return;
    const context_guard guard(any_context(where), where);
    list<bin> taken;
    if (const scoped_lock lock(mutex_); true) {
      std::swap(taken, bins_);
      totals_.cached = 0;
      totals_.most_used = totals_.used;
    }
    const relaxed_capture_guard relaxed;
    cudaError_t failure = cudaSuccess;
    for (bin& group : taken) {
      if (group.model.context != nullptr && !still_exists(*group.model.context))
        group.addresses->clear();
      for (void* address : *group.addresses) {
        const bool pinned = group.model.kind == host_kind::pinned;
        const cudaError_t status =
            clear_last_error(pinned ? cudaFreeHost(address) : cudaFree(address));
        if (status == cudaSuccess) continue;
        failure = status;
        group.model.address = address;
        const scoped_lock lock(mutex_);
        add(group.model);
      }
      delete group.addresses;
    }
    require(failure, "freeing host memory", where);
  }

  // The number of waits in `reuse_host_block` that have timed out since it last found no destroyed
  // buffer still in use.
  atomic<int> timeouts;

  totals sizes() {
    const scoped_lock lock(mutex_);
    return totals_;
  }

 private:
  struct bin {
    host_block model;
    list<void*>* addresses;

    [[nodiscard]] bool suits(const host_block& block) const noexcept {
      return model.bytes == block.bytes && model.kind == block.kind &&
             model.context == block.context && model.advised == block.advised;
    }
  };

  void count_used(std::int64_t bytes) noexcept {
    totals_.used += bytes;
    if (totals_.most_used < totals_.used) totals_.most_used = totals_.used;
  }

  void add(const host_block& block) {
    totals_.cached += block.bytes;
    for (const bin& group : bins_) {
      if (group.suits(block)) return group.addresses->push_back(block.address);
    }
    bins_.push_back({block, new list<void*>});
    bins_.back().addresses->push_back(block.address);
  }

  mutex mutex_;
  list<bin> bins_;
  totals totals_;
};

class host_memory final : public memory_block {
 public:
  host_memory() noexcept : memory_block(disposal::after_uses) { host_visible = true; }
  ~host_memory() override {
    if (block.address != nullptr) process_state<host_cache>().put(block);
  }

  host_block block;
};

// Takes a cached block, or waits for that of a destroyed buffer which the GPU is still using. A
// host that runs ahead of the GPU would otherwise pin a new temporary for each batch in the queue.
inline bool reuse_host_block(host_block& block) {
  host_cache& cache = process_state<host_cache>();
  if (cache.take(block)) return true;
  std::int64_t in_flight = collect_host_memory(block.bytes, false);
  if (in_flight == 0) cache.timeouts.store(0);
  // The GPU may itself be waiting for this thread, so the wait has a time limit. Each timeout
  // doubles both that limit and the number of bytes that may be in flight without a wait.
  const std::int64_t scale = std::int64_t{1} << min(cache.timeouts.load(), 16).value();
  const std::int64_t allowance = scale * max(2 * block.bytes, 64 << 20).value();
  for (deadline limit(scale * 250 * milliseconds); !cache.take(block);) {
    if (in_flight < allowance) return false;
    if (limit.passed()) return cache.timeouts.fetch_add(1), false;
    pause_briefly();
    in_flight = collect_host_memory(block.bytes, true);
  }
  return true;
}

inline bool try_allocate(host_block& block, source_line where) {
  host_cache& cache = process_state<host_cache>();
  if (reuse_host_block(block)) return true;
  // A flush blocks every thread's launches until the GPU is idle, so it must be rare.
  constexpr std::int64_t always_kept = std::int64_t{1} << 30;
  if (const host_cache::totals now = cache.sizes(); now.cached > always_kept + 2 * now.most_used)
    cache.flush(where);

  const relaxed_capture_guard relaxed;
  const auto bytes = static_cast<std::size_t>(block.bytes);
  void* address = nullptr;
  const cudaError_t status = clear_last_error(
      block.kind == host_kind::pinned ? cudaHostAlloc(&address, bytes, cudaHostAllocPortable)
                                      : cudaMallocManaged(&address, bytes, cudaMemAttachGlobal));
  if (status == cudaErrorMemoryAllocation) return false;
  require(status, "allocating host memory", where, {{"bytes", block.bytes}});
  block.address = address;
  cache.count_new(block);
  return true;
}

// Managed pages are committed on first access, so the driver may grant an allocation that is larger
// than all physical memory.
inline bool could_ever_fit(host_kind kind, index64 bytes, source_line where) {
  static const index64 host_bytes = index64{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  if (bytes <= host_bytes) return true;
  if (kind == host_kind::pinned) return false;
  index64 capacity = host_bytes;
  for (int id = 0; id < device::count(where); ++id)
    capacity += device_from_id(id).properties(where).totalGlobalMem;  // creates no context
  return bytes <= capacity;
}

// This is false under WSL and on older Tegra chips, among others.
inline bool pages_migrate_on_demand(int device, source_line where) {
  return device_from_id(device).attribute(cudaDevAttrConcurrentManagedAccess, where) != 0;
}

// On a device that does not migrate pages on demand, the host crashes if it accesses managed memory
// while any kernel runs, whichever memory that kernel uses. So this synchronizes such devices.
inline void wait_for_managed_access(source_line where) {
  context_record* context = process_state<known_contexts>().newest.load();
  for (; context != nullptr; context = context->older) {
    if (!still_exists(*context) || pages_migrate_on_demand(context->device, where)) continue;
    const context_guard guard(*context, where);
    const relaxed_capture_guard relaxed;
    require(cudaDeviceSynchronize(), "waiting for the GPU", where);
  }
}

// Whether the host can read and write the whole block at any time, and at a fair cost. Touching
// managed pages commits them, and moves them to the host.
inline bool open_to_sanitizer(host_kind kind, index64 bytes, source_line where) {
  constexpr std::int64_t largest_managed = 1 << 30;
  return sanitizer() != nullptr &&
         (kind == host_kind::pinned ||
          (bytes <= largest_managed && pages_migrate_on_demand(any_context(where).device, where)));
}

inline owner<memory_block> allocate_on_host(host_kind kind, index64 bytes, bool holds_int32,
                                            source_line where) {
  if (bytes == 0) return {};
  owner<host_memory> memory = owner<host_memory>::make();
  context_record& context = any_context(where);
  const context_guard guard(context, where);
  memory->block = {nullptr, host_cache::size_class(bytes), kind,
                   context.primary ? nullptr : &context};
  const bool possible = could_ever_fit(kind, bytes, where);
  if (possible && !try_allocate(memory->block, where)) {
    finish_pending_releases(where);
    process_state<host_cache>().flush(where);
    try_allocate(memory->block, where);
  }
  if (memory->block.address == nullptr) {
    const index64 free = index64{sysconf(_SC_AVPHYS_PAGES)} * sysconf(_SC_PAGESIZE);
    raise(out_of_memory(
        message("out of host memory", {{"bytes asked", bytes}, {"bytes free", free}}, where)
            .text()));
  }
  memory->address = memory->block.address;
  memory->bytes = memory->block.bytes;
  memory->made_at = where;
  if (open_to_sanitizer(kind, bytes, where))
    sanitizer()->poison_on_host(memory->address, bytes, holds_int32);
  return memory;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
