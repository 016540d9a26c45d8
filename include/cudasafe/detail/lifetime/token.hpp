// The word in each view that identifies its owner's resource, and shows whether the owner is alive.
#pragma once

#include <cstdint>
#include <cudasafe/core/config.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class resource;

// Points to a resource while its owner lives. Destroying the owner increments the generation, which
// makes its tokens stale. Slots are never freed, so a stale token can always be checked. Guarded by
// the registry's lock.
struct alignas(16) slot {
  resource* occupant = nullptr;
  std::uint32_t generation = 0;
};

// Packs a slot's address (48 bits, less 4 of alignment) and its generation into one word. The zero
// token stands for memory that is not tracked.
class token {
 public:
  static constexpr int generation_bits = 20;
  static constexpr std::uint32_t last_generation = (1U << generation_bits) - 1;

  token() = default;
  explicit token(const slot& place) noexcept
      : bits_(reinterpret_cast<std::uintptr_t>(&place) / alignof(slot) << generation_bits |
              place.generation) {}

  explicit operator bool() const noexcept { return bits_ != 0; }
  bool operator==(const token&) const = default;

  [[nodiscard]] slot& place() const noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the packing is the point
    return *reinterpret_cast<slot*>((bits_ >> generation_bits) * alignof(slot));
  }

  // Requires the registry's lock. Returns null once the owner has been destroyed.
  [[nodiscard]] resource* find() const noexcept {
    return place().generation == (bits_ & last_generation) ? place().occupant : nullptr;
  }

 private:
  std::uint64_t bits_ = 0;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
