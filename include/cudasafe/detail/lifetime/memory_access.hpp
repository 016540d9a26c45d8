// Describes which bytes a piece of work touches through one view, and how.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cudasafe/core/config.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class resource;

// In order of strength. `none` only keeps the memory alive.
enum class access_mode : std::uint8_t { none, read, atomic, write };

constexpr access_mode weaker(access_mode a, access_mode b) noexcept { return a < b ? a : b; }

// The bytes are a contiguous run, repeated along up to three axes.
struct memory_access {
  struct axis {
    std::int64_t stride;
    std::int64_t count;

    bool operator==(const axis&) const = default;
  };
  static constexpr int most_axes = 3;

  std::intptr_t first = 0;
  std::int64_t run_bytes = 0;
  access_mode mode = access_mode::none;
  // If false, the work may touch less than this, or only read it. Ordering must still allow for all
  // of it, but it is no ground for reporting a race.
  bool certain = true;
  // The strongest use that the work can make of views that are stored in these bytes.
  access_mode stored_views = access_mode::none;
  std::uint8_t axis_count = 0;
  axis axes[most_axes] = {};  // those after `axis_count` may be uninitialized
  // If the view is itself stored in device memory, its address there.
  std::intptr_t stored_at = 0;

  static memory_access to(const volatile void* address, std::int64_t bytes,
                          access_mode mode) noexcept {
    return {reinterpret_cast<std::intptr_t>(address), bytes, bytes > 0 ? mode : access_mode::none};
  }

  // For a view that shows only its owner.
  static memory_access unknown() noexcept {
    return {0, INT64_MAX / 4, access_mode::write, false, access_mode::write};
  }

  // Repeats the run along `rank` axes, whose strides count runs and are not negative.
  CUDASAFE_OUTLINED void repeat(axis* along, std::size_t rank) noexcept {
    const std::int64_t unit = run_bytes;
    for (std::size_t done = 0; done < rank; ++done) {
      for (std::size_t other = done + 1; other < rank; ++other) {
        if (along[other].stride >= along[done].stride) continue;
        const axis coarser = along[done];
        along[done] = along[other];
        along[other] = coarser;
      }
      if (along[done].count == 0) mode = access_mode::none;
      if (along[done].count > 1) add_axis({along[done].stride * unit, along[done].count});
    }
  }

  // The address after the last byte.
  [[nodiscard]] std::intptr_t end() const noexcept {
    std::intptr_t last = first + run_bytes;
    for (int i = 0; i < axis_count; ++i) last += axes[i].stride * (axes[i].count - 1);
    return last;
  }

 private:
  // Its stride is no smaller than the earlier ones.
  void add_axis(axis next) noexcept {
    axis* const last = axis_count > 0 ? &axes[axis_count - 1] : nullptr;
    if (last == nullptr && next.stride <= run_bytes) {
      run_bytes += next.stride * (next.count - 1);
    } else if (last != nullptr && next.stride == last->stride * last->count) {
      last->count *= next.count;
    } else if (axis_count < most_axes) {
      axes[axis_count++] = next;
    } else {
      run_bytes = end() - first + next.stride * (next.count - 1);
      axis_count = 0;
      certain = false;
    }
  }
};

struct resource_access {
  resource* item;
  memory_access touched;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
