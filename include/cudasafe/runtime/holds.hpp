// The resources that one call refers to.
#pragma once

#include <cudasafe/runtime/ledger_lock.hpp>
#include <vector>

namespace cudasafe::detail {

// Gathers tokens without the lock, then turns them into references, so that another thread may
// destroy an owner in the middle of the call.
class holds {
 public:
  struct entry {
    token key;
    resource* item;
  };

  holds() = default;
  holds(const holds&) = delete;
  holds& operator=(const holds&) = delete;

  ~holds() {
    if (entries_.empty() || entries_.front().item == nullptr) return;
    const ledger_lock books;
    release(*books);
  }

  void add(token key) {
    constexpr std::size_t usual_count = 8;
    if (!key || (!entries_.empty() && entries_.back().key == key)) return;
    if (entries_.empty()) entries_.reserve(usual_count);
    entries_.push_back({key, nullptr});
  }

  // Under the lock.
  void acquire(source_line where) {
    for (entry& held : entries_) {
      if (held.item != nullptr) continue;
      held.item = held.key.find();
      if (held.item == nullptr) {
        fail(
            "a view's owner has been destroyed; keep the owner alive until the view has been "
            "launched",
            {}, where);
      }
      ++held.item->references;
    }
  }

  void require_reachable(const ledger& books, int device, source_line where) const {
    const std::uint64_t reachable = books.devices[device].peer_bits | std::uint64_t{1} << device;
    for (const entry& held : entries_) {
      const std::uint64_t out_of_reach = held.item->device_bits & ~reachable;
      if (out_of_reach == 0) continue;
      fail("the memory is on a device that this one cannot reach; copy it, or enable_peer_access",
           {{"memory on device", __builtin_ctzll(out_of_reach)}, {"work on device", device}},
           where);
    }
  }

  // Makes `holder` keep them all. A device of -1 stands for work that reaches every device.
  void give_to(resource& holder, int device, source_line where) {
    const ledger_lock books;
    acquire(where);
    if (device >= 0) require_reachable(*books, device, where);
    for (const entry& held : entries_) holder.keep(*held.item);
  }

  void release(ledger& books) {
    for (const entry& held : entries_) {
      if (held.item != nullptr) books.release(*held.item);
    }
    entries_.clear();
  }

  [[nodiscard]] const std::vector<entry>& entries() const noexcept { return entries_; }

 private:
  std::vector<entry> entries_;
};

}  // namespace cudasafe::detail
