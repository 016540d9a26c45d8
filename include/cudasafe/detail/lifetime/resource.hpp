// Anything that the GPU may still need after its owner has gone.
#pragma once

#include <cstdint>
#include <cudasafe/detail/driver/device_pool.hpp>
#include <cudasafe/detail/lifetime/timeline.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// What may happen to a resource once nothing refers to it.
enum class disposal : std::uint8_t {
  at_once,          // the driver itself waits for work in flight
  in_stream_order,  // `free_on` a stream that follows all uses
  after_uses,       // when the host has seen all uses finish
};

// One end of "a holder keeps an item". Each end knows the other's position, so that either can be
// removed in constant time.
struct resource_link {
  resource* other;
  std::size_t position;
};

struct capture_history;

// The lifetime mechanism's part of a resource, guarded by the registry's lock.
struct resource_tracking {
  int references = 1;
  mark_set uses;
  mark_set ready;  // its allocation and initialization, and those of all that it keeps

  // A use of a holder counts for all that it keeps, so a launch marks only the holder.
  list<resource_link> kept;
  list<resource_link> holders;      // listed only if host_visible
  resource* last_holder = nullptr;  // avoids most duplicate entries while a capture records

  resource* next = nullptr;          // in whichever list of unreferenced resources it is in
  timeline* allocated_on = nullptr;  // the stream that is likely to ask for its memory again
  std::uint64_t last_visit = 0;      // the traversal that last reached it
  int failed_frees = 0;
  int awaited_calls = 0;  // that were given it, and have yet to enqueue their work

  int open_captures = 0;     // that are recording into it
  bool spoilt = false;       // a call failed under one of them
  bool uses_unseen = false;  // it stands for a graph that someone else launches
};

// Its fields are set before any other thread can see it. Its virtual functions run with no lock
// held, and its destructor runs before what it keeps is released.
class resource {
 public:
  explicit resource(disposal how = disposal::at_once) noexcept : rule(how) {}
  resource(const resource&) = delete;
  resource& operator=(const resource&) = delete;
  virtual ~resource() = default;

  virtual cudaError_t free_on(cudaStream_t /*stream*/) noexcept { return cudaSuccess; }

  // Asked about another device, if `asked_bits` has this resource's own.
  virtual bool reachable_from(int /*peer*/, source_line /*where*/) { return true; }

  void place_on(int device_id) noexcept {
    device = device_id;
    device_bits |= device_bit(device_id);
  }

  disposal rule;
  bool runs_user_code = false;         // in its destructor
  int device = -1;                     // where its own memory is, if on a device
  std::int64_t bytes = 0;              // of the memory that the library allocated for it
  context_record* context = nullptr;   // that its memory or handle belongs to
  capture_history* history = nullptr;  // if its memory can be shared within a capture

  // These also stand for all that it keeps. A holder's are updated under the registry's lock.
  std::uint64_t device_bits = 0;  // the devices that other devices need peer access to
  std::uint64_t asked_bits = 0;   // the devices of memory with its own rules: see reachable_from
  bool host_visible = false;      // the host waits for uses of it
  bool has_callbacks = false;

  resource_tracking tracking;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
