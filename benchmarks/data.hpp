// Random input, and comparisons, on the GPU.
#pragma once

#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>

#include "harness.hpp"

namespace bench {

__device__ inline unsigned hash(cs::index64 i, unsigned seed) {
  std::uint64_t bits =
      (static_cast<std::uint64_t>(i) + (std::uint64_t{seed} << 40)) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 31) * 0xD6E8FEB86659FD93;
  return static_cast<unsigned>(bits >> 32);
}

// Integers get random bits, and the rest values from -1 to 1.
template <cs::element T>
__global__ void randomise_kernel(cs::device_span<T> values, unsigned seed) {
  for (const cs::index64 i : cs::grid_stride(values.size())) {
    if constexpr (std::is_integral_v<T>) {
      values[i] = static_cast<T>(hash(i, seed));
    } else {
      values[i] = static_cast<T>(static_cast<float>(hash(i, seed)) * 0x1p-31f - 1);
    }
  }
}

template <cs::element T>
cs::device_buffer<T> random_buffer(cs::stream_ref stream, cs::index64 count, unsigned seed = 1) {
  cs::device_buffer<T> values(stream, count);
  cs::launch(stream, cs::occupy(), randomise_kernel<T>, values, seed);
  return values;
}

template <cs::element T>
__global__ void compare_kernel(cs::device_span<const T> a, cs::device_span<const T> b,
                               float tolerance, float slack, cs::device_ptr<int> differs) {
  for (const cs::index64 i : cs::grid_stride(a.size())) {
    const auto found = static_cast<double>(a[i]);
    const auto wanted = static_cast<double>(b[i]);
    if (!(fabs(found - wanted) <= tolerance * (fabs(wanted) + 1) + slack)) *differs = 1;
  }
}

template <cs::element T>
bool equal(cs::stream_ref stream, const cs::device_buffer<T>& a, const cs::device_buffer<T>& b,
           float tolerance, float slack = 0) {
  cs::device_object<int> differs(stream, 0);
  cs::launch(stream, cs::occupy(), compare_kernel<T>, a, b, tolerance, slack, differs);
  return a.size() == b.size() && cs::to_host(stream, differs) == 0;
}

/// A check that poisons `out`, runs `ours`, and compares `out` with `expected`. `tolerance` is
/// relative, and `slack` is absolute.
template <cs::element T>
std::function<bool()> produces(cs::stream_ref stream, std::function<void()> ours,
                               cs::device_buffer<T>& out, const cs::device_buffer<T>& expected,
                               float tolerance = 0, float slack = 0) {
  return [stream, ours = std::move(ours), &out, &expected, tolerance, slack] {
    cs::fill(stream, out, static_cast<T>(77.0f));
    ours();
    return equal(stream, out, expected, tolerance, slack);
  };
}

/// The baseline for work that moves each byte once.
template <cs::element T>
std::function<void()> raw_memcpy(cs::stream_ref stream, const cs::device_buffer<T>& from,
                                 cs::device_buffer<T>& to) {
  return [on = stream.native(), source = cs::unsafe::raw_pointer(from),
          target = cs::unsafe::raw_pointer(to), bytes = from.size() * sizeof(T)] {
    cs::check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToDevice, on));
  };
}

/// Gigabytes read plus written.
template <cs::element T>
double traffic(const cs::device_buffer<T>& moved) {
  return 2e-9 * (moved.size() * sizeof(T));
}

}  // namespace bench
