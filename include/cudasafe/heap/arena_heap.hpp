#pragma once

#include <cudasafe/heap/heap_ref.hpp>
#include <cudasafe/launch/launch.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

struct arena_source {
  heap_counters* counters;
  std::int64_t capacity;

  static index64 blocks_in_use(const heap_counters& now) noexcept { return now.blocks; }

  [[nodiscard]] __device__ std::int64_t largest_block() const { return capacity; }

  [[nodiscard]] __device__ void* take(std::int64_t bytes) const {
    const auto amount = static_cast<counter>(round_up(bytes, block_alignment));
    const auto limit = static_cast<counter>(capacity);
    for (;;) {
      // A count past the limit is about to be taken back, below.
      const counter used = read_now(counters->bytes);
      if (used > limit) continue;
      if (used + amount > limit) return nullptr;
      const counter offset = atomicAdd(&counters->bytes, amount);
      if (offset + amount <= limit) {
        atomicAdd(&counters->blocks, counter{1});
        return reinterpret_cast<std::byte*>(counters + 1) + offset;
      }
      // The one request that crossed the limit undoes itself, and those behind it, which try again.
      if (offset <= limit) atomicExch(&counters->bytes, offset);
    }
  }

  __device__ void give_back(void* /*block*/, std::int64_t /*bytes*/) const {
    atomicAdd(&counters->blocks, negated(1));
  }
};

// A template only so that a header can define it.
template <std::same_as<heap_counters> Counters>
static __global__ void reset_arena(Counters* counters) {
  counters->blocks = 0;
  counters->bytes = 0;
  ++counters->generation;
}

}  // namespace detail

/// A kernel's handle to an `arena_heap`.
using arena_ref = heap_ref<detail::arena_source>;

/// Hands out blocks of any size by advancing a pointer. Room comes back only at `reset`.
class arena_heap : public detail::heap_base<detail::arena_source> {
 public:
  /// An arena of `bytes`. Each block takes a multiple of 16.
  arena_heap(stream_ref stream, index64 bytes, source_line where = {})
      : heap_base(stream, rounded(bytes, where), 0, rounded(bytes, where), where) {
    source_.capacity = capacity_;
  }
  CUDASAFE_MOVE_ONLY(arena_heap);

  /// Makes all room free again, in stream order. Shelved blocks are lost; failures stay counted.
  void reset(stream_ref stream, source_line where = {}) {
    constexpr auto* own = detail::reset_arena<detail::heap_counters>;
    const detail::context_guard guard(detail::context_of(detail::handle_of(stream), where), where);
    launch({stream, where}, {blocks{1}, threads{1}},
           reinterpret_cast<void (*)(detail::heap_counters*)>(
               const_cast<void*>(detail::library_kernel<own>())),
           counters(where));
  }

 private:
  static index64 rounded(index64 bytes, source_line where) {
    return detail::round_up(detail::byte_count(bytes, 1, where), detail::block_alignment);
  }
};

template <>
struct argument_traits<arena_heap> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
