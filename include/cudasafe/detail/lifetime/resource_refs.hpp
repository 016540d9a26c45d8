// The resources that one call refers to.
#pragma once

#include <cudasafe/detail/lifetime/keeping.hpp>
#include <span>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Gathers the tokens of a call's arguments without the lock, then turns them into references. The
// references keep the resources alive even if another thread destroys an owner during the call.
class resource_refs {
 public:
  struct entry {
    token key;
    resource* item;
    memory_access touched;
  };

  resource_refs() = default;
  resource_refs(const resource_refs&) = delete;
  resource_refs& operator=(const resource_refs&) = delete;

  CUDASAFE_OUTLINED ~resource_refs() {
    if (count_ == 0 || entries().front().item == nullptr) return;
    resource* unreferenced = nullptr;
    if (const registry_lock state; true) release(state, unreferenced);
    release_loop::run(unreferenced, deleters::deferred, nullptr);
  }

  CUDASAFE_OUTLINED void add(token key, const memory_access& touched = {}) {
    if (key) append(key).touched = touched;
  }

  // The same, for a contiguous view. This is on every launch's path, so it leaves the unused axes
  // as they are.
  CUDASAFE_OUTLINED void add_view(token key, const volatile void* first, std::int64_t bytes,
                                  access_mode mode) {
    if (!key) return;
    memory_access& touched = append(key).touched;
    touched.first = reinterpret_cast<std::intptr_t>(first);
    touched.run_bytes = bytes;
    touched.mode = bytes > 0 ? mode : access_mode::none;
    touched.certain = true;
    touched.stored_views = access_mode::write;
    touched.axis_count = 0;
    touched.stored_at = 0;
  }

  // Turns the tokens into references. Throws if an owner has been destroyed.
  void acquire(source_line where) { acquire(registry_lock(), where); }

  CUDASAFE_OUTLINED void acquire(const registry_lock& /*held*/, source_line where) {
    for (entry& held : entries()) {
      if (held.item == nullptr) {
        held.item = held.key.find();
        if (held.item == nullptr) {
          fail(
              "a view's owner has been destroyed; keep the owner alive until the view has been "
              "launched",
              {}, where);
        }
        ++held.item->tracking.references;
      }
      device_bits_ |= held.item->device_bits;
      asked_bits_ |= held.item->custom_access_bits;
    }
  }

  // Call after `acquire`. Throws unless kernels on `device` can access all the memory.
  void require_reachable(int device, source_line where) {
    if (((device_bits_ | asked_bits_) & ~device_bit(device)) != 0) require_peers(device, where);
  }

  // Makes `holder` keep all these resources alive, with their accesses, after checking that
  // `device` can access them. A device of -1 skips that check, for work that can access every
  // device.
  CUDASAFE_OUTLINED void give_to(resource& holder, int device, source_line where) {
    acquire(where);
    if (device >= 0) require_reachable(device, where);
    const registry_lock state;
    for (const entry& held : entries()) link_once(holder, *held.item);
    add_accesses_to(state, holder);
  }

  void add_accesses_to(const registry_lock& /*held*/, resource& holder) {
    for (const entry& held : entries()) {
      if (held.touched.mode != access_mode::none)
        holder.accesses.push_back({held.item, held.touched});
    }
  }

  CUDASAFE_OUTLINED void release(const registry_lock& /*held*/, resource*& unreferenced) noexcept {
    for (const entry& held : entries()) {
      if (held.item != nullptr) registry::drop_reference(*held.item, unreferenced);
    }
    count_ = 0;
    many_.clear();
  }

  [[nodiscard]] std::span<entry> entries() noexcept {
    return {count_ <= usual_count ? few_.entries : many_.begin(), count_};
  }

 private:
  // This many entries are stored inline, so most calls allocate nothing.
  static constexpr std::size_t usual_count = 8;

  entry& append(token key) {
    entry& fresh = count_ < usual_count ? few_.entries[count_] : append_to_many();
    ++count_;
    fresh.key = key;
    fresh.item = nullptr;
    return fresh;
  }

  CUDASAFE_OUTLINED entry& append_to_many() {
    while (many_.size() < usual_count) many_.push_back(few_.entries[many_.size()]);
    many_.push_back({});
    return many_.back();
  }

  CUDASAFE_COLD void require_peers(int device, source_line where) {
    const std::uint64_t others = ~device_bit(device);
    if (const std::uint64_t closed = device_bits_ & others & ~record_of(device).peer_bits.load()) {
      fail("the memory is on a device that this one cannot reach; copy it, or enable_peer_access",
           {{"memory on device", __builtin_ctzll(closed)}, {"work on device", device}}, where);
    }
    if ((asked_bits_ & others) == 0) return;
    list<resource*> asked;
    if (const registry_lock state; true) {
      traversal walk(*state);
      for (const entry& held : entries()) {
        walk.from(*held.item, &resource_tracking::kept, [&](resource& item) {
          if (item.device >= 0 && item.device != device) asked.push_back(&item);
          return (item.custom_access_bits & others) != 0;
        });
      }
    }
    for (resource* item : asked) {
      if (item->reachable_from(device, where)) continue;
      fail(
          "the memory is in a pool that this device cannot reach; copy it, or open the pool with "
          "cudaMemPoolSetAccess",
          {{"memory on device", item->device}, {"work on device", device}}, where);
    }
  }

  std::size_t count_ = 0;
  std::uint64_t device_bits_ = 0;
  std::uint64_t asked_bits_ = 0;
  // A union, so that a call does not pay for initializing entries that it will not use.
  union inline_entries {
    inline_entries() noexcept {}  // NOLINT(modernize-use-equals-default): that would be deleted
    entry entries[usual_count];
  } few_;
  list<entry> many_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
