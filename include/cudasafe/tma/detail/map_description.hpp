// Checks a tensor against TMA's rules, and converts it to the arguments of cuTensorMapEncodeTiled
// or cuTensorMapEncodeIm2col. This needs no GPU.
#pragma once

#include <cstdint>
#include <cudasafe/layout/extents.hpp>
#include <cudasafe/tma/map_options.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A tensor as the user sees it, with the outermost axis first and strides in elements.
struct tensor_info {
  const void* address = nullptr;
  std::size_t rank = 0;
  std::int64_t element_bytes = 0;
  std::int64_t extent[max_map_rank] = {};
  std::int64_t stride[max_map_rank] = {};
  bool owns_row_padding = false;

  [[nodiscard]] bool empty() const noexcept {
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (extent[axis] == 0) return true;
    }
    return false;
  }
};

// The driver's arguments, with the innermost axis first and strides in bytes.
struct map_description {
  bool im2col = false;
  unsigned data_type = 0;
  unsigned rank = 0;
  const void* address = nullptr;  // Null for an empty tensor.
  std::uint64_t extent[max_map_rank] = {};
  std::uint64_t stride[max_map_rank] = {};  // stride[i] belongs to axis i + 1.
  std::uint32_t box[max_map_rank] = {1, 1, 1, 1, 1};
  std::uint32_t step[max_map_rank] = {1, 1, 1, 1, 1};
  int lower[3] = {};
  int upper[3] = {};
  std::uint32_t channels = 0;
  std::uint32_t pixels = 0;
  unsigned swizzle = 0;
  unsigned promotion = 0;
  unsigned nan_fill = 0;
  bool small_and_sparse = false;
};

inline void check_axis(const tensor_info& tensor, std::size_t axis, source_line where) {
  const std::int64_t extent = tensor.extent[axis];
  const std::int64_t stride = tensor.stride[axis];
  // The driver allows 2^32, but the instruction then faults.
  if (extent > std::int64_t{1} << 31) {
    fail("TMA addresses at most 2^31 elements along an axis; reshape the tensor",
         {{"axis", axis}, {"extent", extent}}, where);
  }
  if (extent == 1) return;
  if (axis + 1 == tensor.rank) {
    if (stride != 1)
      fail("TMA needs the last axis contiguous; permute the view, or copy it",
           {{"axis", axis}, {"stride", stride}}, where);
  } else if (stride >= (std::int64_t{1} << 40) / tensor.element_bytes) {
    fail("TMA needs strides below 2^40 bytes; slice the tensor",
         {{"axis", axis}, {"stride", stride}}, where);
  } else if (stride * tensor.element_bytes % 16 != 0) {
    fail("TMA needs strides that are a multiple of 16 bytes; use a pitched array",
         {{"axis", axis}, {"stride", stride}, {"bytes", stride * tensor.element_bytes}}, where);
  }
}

// TMA clips a store at the end of the row rounded up to 16 bytes, so it can write past the row.
inline void check_writable(const tensor_info& tensor, source_line where) {
  const std::size_t last = tensor.rank - 1;
  const std::int64_t row_bytes = tensor.extent[last] * tensor.element_bytes;
  if (row_bytes % 16 != 0 && !tensor.owns_row_padding) {
    fail(
        "a TMA store would overwrite what follows each row, unless rows are a multiple of 16 "
        "bytes; build the map from a pitched array itself",
        {{"axis", last}, {"extent", tensor.extent[last]}, {"bytes", row_bytes}}, where);
  }
  for (std::size_t axis = 0; axis < last; ++axis) {
    // Rows do not overlap if this axis's stride is at least the span of all axes with smaller
    // strides.
    __int128_t span = tensor.extent[last];
    for (std::size_t other = 0; other < last; ++other) {
      const bool finer = tensor.stride[other] < tensor.stride[axis] ||
                         (tensor.stride[other] == tensor.stride[axis] && other > axis);
      if (finer) span += static_cast<__int128_t>(tensor.stride[other]) * (tensor.extent[other] - 1);
    }
    if (tensor.extent[axis] > 1 && tensor.stride[axis] < span) {
      fail("a TMA store would overwrite other rows, since they overlap",
           {{"axis", axis}, {"stride", tensor.stride[axis]}, {"row", tensor.extent[last]}}, where);
    }
  }
}

inline map_description describe_tensor(const tensor_info& tensor, bool writable,
                                       source_line where) {
  map_description map;
  map.rank = static_cast<unsigned>(tensor.rank);
  for (std::uint64_t& extent : map.extent) extent = 1;
  // The driver rejects an empty tensor, so describe one element. Kernels then use coordinates that
  // are out of bounds.
  if (tensor.empty()) return map;
  if (const auto past = reinterpret_cast<std::uintptr_t>(tensor.address) % 16; past != 0) {
    fail("TMA needs a tensor that starts at a multiple of 16 bytes; move the slice's start",
         {{"bytes past alignment", past}}, where);
  }
  map.address = tensor.address;
  __int128_t dense_stride = 1;
  __int128_t reach = 1;
  bool dense = true;
  for (std::size_t fast = 0; fast < tensor.rank; ++fast) {
    const std::size_t axis = tensor.rank - 1 - fast;
    check_axis(tensor, axis, where);
    map.extent[fast] = static_cast<std::uint64_t>(tensor.extent[axis]);
    if (tensor.extent[axis] == 1) continue;
    if (fast > 0)
      map.stride[fast - 1] = static_cast<std::uint64_t>(tensor.stride[axis] * tensor.element_bytes);
    dense = dense && tensor.stride[axis] == dense_stride;
    dense_stride = static_cast<__int128_t>(tensor.stride[axis]) * tensor.extent[axis];
    reach += static_cast<__int128_t>(tensor.stride[axis]) * (tensor.extent[axis] - 1);
  }
  map.small_and_sparse = !dense && reach * tensor.element_bytes < __int128_t{128} * 1024;
  if (writable) check_writable(tensor, where);
  return map;
}

struct window_axis {
  std::int64_t filter;
  std::int64_t before;
  std::int64_t extra;
  std::int64_t stride;
  std::int64_t dilation;
};

// Adds one spatial axis of a convolution, and returns the output's extent along it.
inline std::int64_t describe_window(map_description& map, const tensor_info& tensor,
                                    std::size_t axis, const window_axis& window,
                                    source_line where) {
  // The spatial axes share 16 bits for each bounding-box corner, and 16 for the im2col offsets.
  const std::int64_t values = std::int64_t{1} << 16 / (tensor.rank - 2);
  if (window.filter < 1 || window.dilation < 1 || window.before < 0 || window.extra < 0) {
    fail("a filter and a dilation are at least 1, and padding is not negative",
         {{"axis", axis},
          {"filter", window.filter},
          {"dilation", window.dilation},
          {"padding", window.before},
          {"extra padding", window.extra}},
         where);
  }
  if (window.stride < 1 || window.stride > 8)
    fail("im2col takes a stride from 1 to 8", {{"axis", axis}, {"stride", window.stride}}, where);
  if (window.filter - 1 > (values - 1) / window.dilation) {
    fail("the dilated filter is wider than im2col can reach at this rank; split the filter",
         {{"axis", axis},
          {"filter", window.filter},
          {"dilation", window.dilation},
          {"limit", values}},
         where);
  }
  const std::int64_t reach = (window.filter - 1) * window.dilation;
  const std::int64_t upper = min(window.before, values) + min(window.extra, 2 * values) - reach;
  if (window.before > values / 2 || upper < -values / 2 || upper >= values / 2) {
    fail(
        "an im2col corner is out of range at this rank; pad the tensor itself, or split the filter",
        {{"axis", axis},
         {"lower corner", -window.before},
         {"upper corner", upper},
         {"limit", values / 2}},
        where);
  }
  const std::int64_t positions = tensor.extent[axis] + window.before + upper;
  if (tensor.empty()) return ceil_div(max(positions, 0), window.stride);
  if (positions < 1) {
    fail("the filter is wider than the padded input; add padding",
         {{"axis", axis}, {"extent", tensor.extent[axis]}, {"dilated filter", reach + 1}}, where);
  }
  if (positions > INT32_MAX)
    fail("the padded input has 2^31 pixels or more along an axis; slice it",
         {{"axis", axis}, {"extent", tensor.extent[axis]}}, where);
  // The corners are listed innermost axis (W) first, although cuda.h documents the opposite order.
  const std::size_t fast = tensor.rank - 1 - axis;
  map.lower[fast - 1] = static_cast<int>(-window.before);
  map.upper[fast - 1] = static_cast<int>(upper);
  map.step[fast] = static_cast<std::uint32_t>(window.stride);
  return ceil_div(positions, window.stride);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
