// Anything that the GPU may still need after its owner has gone.
#pragma once

#include <atomic>
#include <cstdint>
#include <cudasafe/runtime/timeline.hpp>
#include <vector>

namespace cudasafe::detail {

class resource;

// Removes the last entry that equals `item`, if any, without keeping the order.
inline void remove_one(std::vector<resource*>& list, const resource* item) noexcept {
  for (std::size_t position = list.size(); position-- > 0;) {
    if (list[position] != item) continue;
    list[position] = list.back();
    list.pop_back();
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

  mark_set uses;
  mark_set ready;  // its allocation and first contents, and those of all that it keeps

  // A use of a holder counts for all that it keeps, so a launch marks only the holder.
  std::vector<resource*> kept;
  std::vector<resource*> holders;   // listed only if host_visible
  resource* last_holder = nullptr;  // spares a capture most repeats

  // Where its callbacks, and those that it keeps, learn which stream runs them.
  std::vector<std::atomic<unsigned long long>*> listeners;

  void place_on(int device_id) noexcept {
    device = device_id;
    device_bits |= std::uint64_t{1} << device_id;
  }

  void keep(resource& other) {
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
    for (std::atomic<unsigned long long>* listener : other.listeners) listeners.push_back(listener);
  }

  // Prepares to let go of `other`, which this one's work in flight still needs.
  void hand_down(resource& other) const {
    other.uses.add(uses);
    remove_one(other.holders, this);
    if (other.last_holder == this) other.last_holder = nullptr;
  }

  // Adds its uses and its holders' to `all`. False if some of them cannot be seen.
  bool gather_uses(mark_set& all) const {
    all.add(uses);
    bool complete = !uses_unseen;
    for (const resource* holder : holders) complete = holder->gather_uses(all) && complete;
    return complete;
  }
};

}  // namespace cudasafe::detail
