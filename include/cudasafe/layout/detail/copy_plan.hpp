// Reduces a copy between two layouts to as few axes as possible.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cudasafe/layout/coords.hpp>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Strides are in bytes.
struct copy_axis {
  std::int64_t extent;
  std::int64_t from;
  std::int64_t to;
};

// Copy `run` consecutive bytes at each position along `axes`, which go from the destination's
// largest stride to its smallest.
struct copy_plan {
  std::vector<copy_axis> axes;
  std::int64_t run;

  template <std::size_t Rank>
  copy_plan(const coords<Rank>& shape, const coords<Rank>& from, const coords<Rank>& to,
            std::int64_t element_bytes)
      : run(element_bytes) {
    for (std::size_t axis = 0; axis != Rank; ++axis) {
      if (shape[axis] > 1)
        axes.push_back({shape[axis], from[axis] * element_bytes, to[axis] * element_bytes});
    }
    simplify();
  }

  // Whether a two-dimensional memcpy can express it.
  [[nodiscard]] bool is_pitched() const noexcept {
    constexpr std::int64_t max_pitch = INT32_MAX;
    return axes.size() == 1 && std::min(axes[0].from, axes[0].to) >= run &&
           std::max(axes[0].from, axes[0].to) <= max_pitch;
  }

  // The widest word, up to 16 bytes, that all addresses are aligned for.
  [[nodiscard]] std::int64_t word_bytes(const void* from, const void* to) const noexcept {
    std::int64_t bits =
        16 | run | reinterpret_cast<std::intptr_t>(from) | reinterpret_cast<std::intptr_t>(to);
    for (const copy_axis& axis : axes) bits |= axis.from | axis.to;
    return bits & -bits;
  }

 private:
  void simplify() {
    std::ranges::sort(axes, std::ranges::greater{}, &copy_axis::to);
    while (!axes.empty() && axes.back().from == run && axes.back().to == run) {
      run *= axes.back().extent;
      axes.pop_back();
    }
    for (std::size_t inner = axes.size(); inner-- > 1;) {
      const copy_axis minor = axes[inner];
      copy_axis& major = axes[inner - 1];
      if (major.from != minor.extent * minor.from || major.to != minor.extent * minor.to) continue;
      major = {major.extent * minor.extent, minor.from, minor.to};
      axes.erase(axes.begin() + static_cast<std::ptrdiff_t>(inner));
    }
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
