// Compares the library's tensor map rules with the driver's, on random descriptions.
#include <cuda.h>
#include <cuda_bf16.h>

#include <cudasafe/tma.hpp>
#include <map>

#include "support/check.hpp"

namespace {

namespace detail = cs::detail;

static_assert(sizeof(detail::encoded_map) == sizeof(CUtensorMap));
static_assert(detail::map_data_type<float> == CU_TENSOR_MAP_DATA_TYPE_FLOAT32 &&
              detail::map_data_type<__nv_bfloat16> == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 &&
              detail::map_data_type<__half> == CU_TENSOR_MAP_DATA_TYPE_FLOAT16 &&
              detail::map_data_type<long> == CU_TENSOR_MAP_DATA_TYPE_INT64);
static_assert(detail::map_swizzle(cs::tma::swizzle::bytes64) == CU_TENSOR_MAP_SWIZZLE_64B);

// The library refuses these although the driver may encode them, because the GPU would fault or
// corrupt memory.
constexpr const char* hardware_rules[] = {
    "at most 2^31 elements",       // illegal instruction
    "2^31 pixels or more",         // a start coordinate would overflow
    "last axis contiguous",        // the driver is never told this stride
    "would overwrite",             // stores clip at 16 bytes, or race with each other
    "wider than im2col can reach"  // the tap does not fit the instruction's field
};

struct random_case {
  random_case(std::mt19937_64& source, const char* base) : random(source), placeholder(base) {
    im2col = below(2) == 0;
    writable = !im2col && below(3) == 0;
    tensor.rank = im2col ? 3 + below(3) : 1 + below(5);
    tensor.element_bytes = 1 << below(4);
    tensor.address = base + (rare() ? below(16) : 16 * below(16));
    std::int64_t dense = 1;
    for (std::size_t axis = tensor.rank; axis-- > 0;) {
      tensor.extent[axis] = rare()   ? (1L << (31 + below(2))) + below(3) - 1
                            : rare() ? below(2)
                                     : 1 + below(100);
      tensor.stride[axis] = rare() ? below(3) << below(44) : rare() ? dense + below(9) : dense;
      dense = std::min((dense * (1 + tensor.extent[axis] % 1000) + 15) / 16 * 16, 1L << 36);
      const std::int64_t scale = rare() ? 1L << below(18) : 4;
      windows[axis] = {1 + below(4), below(scale), below(2) * below(scale),
                       1 + below(rare() ? 12 : 3), 1 + below(scale)};
    }
  }

  std::int64_t below(std::int64_t limit) {
    return static_cast<std::int64_t>(random() >> 1) % limit;
  }
  bool rare() { return below(16) == 0; }

  void add_tile(detail::map_description& map) const {
    map.im2col = im2col;
    map.data_type = tensor.element_bytes == 8 ? 4 : static_cast<unsigned>(tensor.element_bytes / 2);
    map.channels = map.box[0] = static_cast<std::uint32_t>(32 / tensor.element_bytes);
    map.pixels = 64;
  }

  [[nodiscard]] detail::map_description ours() const {
    detail::map_description map = detail::describe_tensor(tensor, writable, {});
    for (std::size_t axis = 1; im2col && axis + 1 < tensor.rank; ++axis)
      detail::describe_window(map, tensor, axis, windows[axis], {});
    if (tensor.empty()) map.address = placeholder;
    add_tile(map);
    return map;
  }

  // Returns the same description without the library's checks.
  [[nodiscard]] detail::map_description unchecked() const {
    detail::map_description map{.rank = static_cast<unsigned>(tensor.rank),
                                .address = tensor.address};
    for (std::size_t fast = 0; fast < tensor.rank; ++fast) {
      const std::size_t axis = tensor.rank - 1 - fast;
      map.extent[fast] = tensor.extent[axis];
      if (fast > 0) map.stride[fast - 1] = tensor.stride[axis] * tensor.element_bytes;
      if (!im2col || fast == 0 || axis == 0) continue;
      const detail::window_axis& window = windows[axis];
      map.lower[fast - 1] = static_cast<int>(-window.before);
      map.upper[fast - 1] =
          static_cast<int>(window.before + window.extra - (window.filter - 1) * window.dilation);
      map.step[fast] = static_cast<std::uint32_t>(window.stride);
    }
    add_tile(map);
    return map;
  }

  std::mt19937_64& random;
  const char* placeholder;
  bool im2col;
  bool writable;
  detail::tensor_info tensor;
  detail::window_axis windows[5] = {};
};

bool driver_accepts(const detail::map_description& map) {
  detail::encoded_map encoded{};
  return detail::try_encode(encoded, map, {}) == cudaSuccess;
}

}  // namespace

TEST_CASE("what we accept the driver encodes, and what we refuse it refuses or the hardware would" *
          UNSANITIZED) {
  const cs::stream stream;
  const cs::device_buffer<char> memory(stream, 4096);
  std::mt19937_64 random(1);
  std::map<std::string, int> disagreements;
  int accepted = 0;
  for (int trial = 0; trial < 100'000; ++trial) {
    const random_case subject(random, cs::unsafe::raw_pointer(memory));
    try {
      if (!driver_accepts(subject.ours()))
        ++disagreements[subject.im2col ? "the driver refused an im2col map"
                                       : "the driver refused a tiled map"];
      ++accepted;
    } catch (const cs::usage_error& refusal) {
      const std::string message = refusal.what();
      const bool listed = std::ranges::any_of(hardware_rules, [&](const char* rule) {
        return message.find(rule) != std::string::npos;
      });
      if (!listed && driver_accepts(subject.unchecked()))
        ++disagreements[message.substr(0, message.find('('))];
    }
  }
  for (const auto& entry : disagreements) FAIL_CHECK(entry.first, ": ", entry.second, " times");
  CHECK(accepted > 25'000);
  CHECK(accepted < 75'000);
}
