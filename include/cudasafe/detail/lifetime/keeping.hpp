// Links holders to the resources that they keep alive. Holders include graphs, tables of pointers,
// and buffers whose elements contain views.
#pragma once

#include <cudasafe/detail/lifetime/capture_order.hpp>
#include <cudasafe/detail/lifetime/owner.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Requires the lock. Makes `holder` keep `item`, at `position` in its `kept` list. That position
// must be vacant, or the end of the list.
CUDASAFE_OUTLINED inline void link(resource& holder, std::size_t position, resource& item) {
  list<resource_link>& kept = holder.tracking.kept;
  if (position == kept.size()) kept.push_back({});
  kept[position] = {&item, item.host_visible ? item.tracking.holders.size() : SIZE_MAX};
  if (item.host_visible) item.tracking.holders.push_back({&holder, position});
  ++item.tracking.references;
  item.tracking.last_holder = &holder;
  if (item.history != nullptr && item.history->contents != &holder)
    item.history->incomplete.store(true);
  holder.tracking.ready.add(item.tracking.ready);
  holder.device_bits |= item.device_bits;
  holder.custom_access_bits |= item.custom_access_bits;
  holder.host_visible = holder.host_visible || item.host_visible;
  holder.has_callbacks = holder.has_callbacks || item.has_callbacks;
}

// Requires the lock. Appends a link, unless `holder` was the last to link `item`. That avoids most
// duplicates, and the rest are harmless.
inline void link_once(resource& holder, resource& item) {
  if (item.tracking.last_holder != &holder) link(holder, holder.tracking.kept.size(), item);
}

// Makes `holder` keep `item`, and returns its position among all that `holder` keeps.
inline std::size_t keep(resource& holder, resource& item) {
  const registry_lock state;
  link(holder, holder.tracking.kept.size(), item);
  return holder.tracking.kept.size() - 1;
}

// Makes `holder` keep what `source` keeps now, but not what is added to `source` later. If it is a
// copy of `source`'s memory, it lies `distance` bytes further on.
inline void keep_contents(resource& holder, const resource& source, std::intptr_t distance = 0) {
  const registry_lock state;
  for (resource_access stored : source.accesses) {
    stored.touched.stored_at += distance;
    holder.accesses.push_back(stored);
  }
  for (const resource_link entry : source.tracking.kept) link_once(holder, *entry.other);
}

// Requires the lock. Walks the links between resources without recursion. `from` visits `start`,
// and follows `edges` out of each resource for which `visit` returns true. One traversal visits
// each resource at most once, even across several calls of `from`.
class traversal {
 public:
  explicit traversal(registry& state) noexcept : number_(++state.traversals) {}

  template <std::predicate<resource&> Visit>
  void from(resource& start, list<resource_link> resource_tracking::* edges, Visit visit) {
    for (resource* next = enter(&start); next != nullptr; next = leave()) {
      if (!visit(*next)) continue;
      for (const resource_link edge : next->tracking.*edges) {
        if (enter(edge.other) != nullptr) pending_.push_back(edge.other);
      }
    }
  }

  // Whether two paths have led to one resource that has callbacks.
  [[nodiscard]] bool met_again_with_callbacks() const noexcept { return met_again_; }

 private:
  resource* enter(resource* item) noexcept {
    if (item == nullptr || std::exchange(item->tracking.last_visit, number_) != number_)
      return item;
    met_again_ = met_again_ || item->has_callbacks;
    return nullptr;
  }

  resource* leave() noexcept {
    if (pending_.empty()) return nullptr;
    resource* last = pending_.back();
    pending_.pop_back();
    return last;
  }

  std::uint64_t number_;
  list<resource*> pending_;
  bool met_again_ = false;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
