// The base class of anything that the GPU may still need after its owner has been destroyed.
//
// Resources are reference counted. References are held by the public owner (owner.hpp), by calls in
// progress (resource_refs.hpp), and by holders: resources that keep others alive, as a graph keeps
// its buffers (keeping.hpp). GPU work holds no reference. It leaves a mark in `uses`
// (timeline.hpp), which release.hpp honors once the last reference is gone.
#pragma once

#include <cstdint>
#include <cudasafe/detail/driver/device_pool.hpp>
#include <cudasafe/detail/lifetime/memory_access.hpp>
#include <cudasafe/detail/lifetime/observers.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// When a resource is destroyed, once nothing refers to it.
enum class disposal : std::uint8_t {
  at_once,          // immediately, because the driver itself waits for work in flight
  in_stream_order,  // by calling `free_on` with a stream that is ordered after all uses
  after_uses,       // once the host has seen all uses finish
  // The same, but at once if the stream that allocated it is ordered after all uses. Its allocator
  // gives the memory to no other stream.
  after_other_streams,
};

// One direction of the link between a holder and an item that it keeps alive. `position` is the
// index of the opposite link in `other`, so that a link can be removed in constant time.
struct resource_link {
  resource* other;
  std::size_t position;
};

struct capture_history;

// The lifetime mechanism's part of a resource, guarded by the registry's lock.
struct resource_tracking {
  int references = 1;
  // The latest work on each stream that uses the resource.
  mark_set uses;
  // The work that every use must follow: the allocation and initialization of this resource, and of
  // everything that it keeps.
  mark_set ready;

  // The resources that this one keeps alive. A use of a holder counts as a use of all of them, so a
  // launch marks only the holder.
  list<resource_link> kept;
  list<resource_link> holders;      // the reverse links, stored only if host_visible
  resource* last_holder = nullptr;  // avoids most duplicate entries while a capture records

  resource* next = nullptr;              // links the stack of unreferenced resources that it is in
  timeline* allocated_on = nullptr;      // the stream most likely to reuse its memory
  unsigned long long allocated_key = 0;  // that timeline's key then, since timelines are reused
  std::uint64_t last_visit = 0;          // the traversal that last reached it
  int failed_frees = 0;
  // The calls that use it and returned before enqueuing their work: see `continues_later`.
  int pending_enqueues = 0;

  int open_captures = 0;            // the captures that are recording into this resource
  bool capture_failed = false;      // a call failed during one of those captures
  bool launches_untracked = false;  // it represents a graph that other code launches
};

// The fields are set before any other thread can see the resource. The virtual functions run with
// no lock held, and the destructor runs before the resources that this one keeps are released.
class resource {
 public:
  explicit resource(disposal how = disposal::at_once) noexcept : rule(how) {}
  resource(const resource&) = delete;
  resource& operator=(const resource&) = delete;
  virtual ~resource() = default;

  virtual cudaError_t free_on(cudaStream_t /*stream*/) noexcept { return cudaSuccess; }

  // Whether device `peer` can access the memory. It is called for memory that has its own access
  // rules, which says so by setting its device's bit in `custom_access_bits`.
  virtual bool reachable_from(int /*peer*/, source_line /*where*/) { return true; }

  void place_on(int device_id) noexcept {
    device = device_id;
    device_bits |= device_bit(device_id);
  }

  disposal rule;
  bool runs_user_code = false;         // its destructor runs a deleter or closure of the user's
  int device = -1;                     // the device of its own memory, or -1
  std::int64_t bytes = 0;              // the size of the memory that the library allocated for it
  context_record* context = nullptr;   // the context of its memory or handle
  capture_history* history = nullptr;  // set if its memory can be shared within a capture
  void* address = nullptr;             // the start of a buffer's memory
  block_source* taken_from = nullptr;  // set if the user's memory resource allocated it
  source_line made_at = nowhere();
  bool is_foreign = false;  // other code allocated the memory, so two resources may overlap

  // For a graph's node or capture, what its work touches. For memory, what the views that are
  // stored in it refer to. It keeps all those resources alive.
  list<resource_access> accesses;
  // It is a graph or exec that also keeps the accesses of work that it will not run.
  atomic<bool> keeps_other_work;

  // Each is guarded by its observer's lock.
  resource_note* ordering_note = nullptr;
  resource_note* sanitizer_note = nullptr;

  // These four describe the resource together with everything that it keeps. A holder's are updated
  // under the registry's lock.
  std::uint64_t device_bits = 0;         // devices with memory that others need peer access for
  std::uint64_t custom_access_bits = 0;  // devices with memory whose rules reachable_from knows
  bool host_visible = false;             // the host can access it, and so waits for its uses
  bool has_callbacks = false;

  resource_tracking tracking;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
