// Anything that the GPU may still need after its owner has gone.
#pragma once

#include <cstdint>
#include <cudasafe/core/list.hpp>
#include <cudasafe/core/threads.hpp>
#include <cudasafe/runtime/timeline.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class resource;

// Removes the last entry that equals `item`, if any, without keeping the order.
inline void remove_one(list<resource*>& items, const resource* item) noexcept {
  for (std::size_t position = items.size(); position-- > 0;) {
    if (items[position] != item) continue;
    items[position] = items.back();
    items.pop_back();
    return;
  }
}

// What may happen to a resource once nothing refers to it.
enum class disposal : std::uint8_t {
  at_once,          // the driver itself waits for work in flight
  in_stream_order,  // `free_on` a stream that follows all uses
  after_uses,       // when the host has seen all uses finish
};

// Its fields are guarded by the ledger's lock. Its destructor runs outside that lock, and before
// what it keeps is let go.
class resource {
 public:
  explicit resource(disposal how = disposal::at_once) noexcept : rule(how) {}
  resource(const resource&) = delete;
  resource& operator=(const resource&) = delete;
  virtual ~resource() = default;

  virtual cudaError_t free_on(cudaStream_t /*stream*/) noexcept { return cudaSuccess; }

  disposal rule;
  int references = 1;
  int device = -1;                // where its own memory is, if on a device
  std::uint64_t device_bits = 0;  // the devices of its memory and of all that it keeps
  bool host_visible = false;      // the host waits for uses of it, or of something that it keeps
  bool uses_unseen = false;       // it stands for a graph that someone else launches

  int open_captures = 0;  // that are recording into it
  bool spoilt = false;    // a call failed under one of them

  mark_set uses;
  mark_set ready;  // its allocation and first contents, and those of all that it keeps

  // A use of a holder counts for all that it keeps, so a launch marks only the holder.
  list<resource*> kept;
  list<resource*> holders;          // listed only if host_visible
  resource* last_holder = nullptr;  // spares a capture most repeats

  // Where its callbacks, and those that it keeps, learn which stream runs them.
  list<atomic<unsigned long long>*> listeners;

  void place_on(int device_id) noexcept {
    device = device_id;
    device_bits |= std::uint64_t{1} << device_id;
  }

  CUDASAFE_OUTLINED void keep(resource& other) {
    if (other.last_holder == this) return;
    kept.push_back(&other);
    ++other.references;
    other.last_holder = this;
    ready.add(other.ready);
    device_bits |= other.device_bits;
    listen_for(other);
    if (other.host_visible) {
      host_visible = true;
      other.holders.push_back(this);
    }
  }

  void listen_for(const resource& other) {
    for (atomic<unsigned long long>* listener : other.listeners) listeners.push_back(listener);
  }

  // Prepares to let go of `other`, which this one's work in flight still needs.
  void hand_down(resource& other) const {
    other.uses.add(uses);
    remove_one(other.holders, this);
    if (other.last_holder == this) other.last_holder = nullptr;
  }

  // Adds its uses and its holders' to `all`. Returns a graph whose uses cannot be waited for, if
  // any.
  const resource* gather_uses(mark_set& all) const {
    if (uses_unseen || open_captures > 0) return this;
    all.add(uses);
    for (const resource* holder : holders) {
      if (const resource* obstacle = holder->gather_uses(all)) return obstacle;
    }
    return nullptr;
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
