// Simplifies a copy between two layouts, by merging its axes into as few as possible.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cudasafe/layout/coords.hpp>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// One axis of a copy. `from` and `to` are the source's and the destination's strides, in bytes.
struct copy_axis {
  std::int64_t extent;
  std::int64_t from;
  std::int64_t to;
};

// The plan is to copy `run` contiguous bytes at each position along `axes`. The axes are sorted by
// the destination's stride, largest first.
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

  // Whether `cudaMemcpy2DAsync` can do this copy.
  [[nodiscard]] bool is_pitched() const noexcept {
    constexpr std::int64_t max_pitch = INT32_MAX;
    return axes.size() == 1 && std::min(axes[0].from, axes[0].to) >= run &&
           std::max(axes[0].from, axes[0].to) <= max_pitch;
  }

  // The widest load, up to 16 bytes, for which every address of the copy is aligned.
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
