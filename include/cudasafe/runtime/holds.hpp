// The resources that one call refers to.
#pragma once

#include <cudasafe/core/list.hpp>
#include <cudasafe/runtime/ledger_lock.hpp>
#include <span>

namespace cudasafe::inline CUDASAFE_ABI::detail {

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

  CUDASAFE_OUTLINED ~holds() {
    if (count_ == 0 || entries().front().item == nullptr) return;
    const ledger_lock books;
    release(*books);
  }

  CUDASAFE_OUTLINED void add(token key) {
    if (!key || (count_ > 0 && entries().back().key == key)) return;
    if (count_ < usual_count) {
      few_[count_] = {key, nullptr};
    } else {
      while (many_.size() < usual_count) many_.push_back(few_[many_.size()]);
      many_.push_back({key, nullptr});
    }
    ++count_;
  }

  // Under the lock.
  void acquire(source_line where) {
    for (entry& held : entries()) {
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

  void require_reachable(const ledger& books, int device, source_line where) {
    const std::uint64_t reachable = books.devices[device].peer_bits | std::uint64_t{1} << device;
    for (const entry& held : entries()) {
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
    for (const entry& held : entries()) holder.keep(*held.item);
  }

  CUDASAFE_OUTLINED void release(ledger& books) {
    for (const entry& held : entries()) {
      if (held.item != nullptr) books.release(*held.item);
    }
    count_ = 0;
    many_.clear();
  }

  [[nodiscard]] std::span<entry> entries() noexcept {
    return {count_ <= usual_count ? few_ : many_.begin(), count_};
  }

 private:
  // Most calls allocate nothing.
  static constexpr std::size_t usual_count = 8;

  std::size_t count_ = 0;
  entry few_[usual_count];
  list<entry> many_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
