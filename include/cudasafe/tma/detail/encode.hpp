// Calls the driver to encode a map description as a 128-byte CUtensorMap.
#pragma once

#include <cudasafe/detail/lifetime/resource_refs.hpp>
#include <cudasafe/detail/lifetime/stream_handle.hpp>
#include <cudasafe/tma/detail/map_description.hpp>
#include <cudasafe/tma/tile_layout.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct alignas(64) encoded_map {
  std::uint64_t words[16];
};

// The CUtensorMapDataType value for T. Only NaN fill and reductions depend on more than its size.
template <tma::tile_element T>
inline constexpr unsigned map_data_type =
    sizeof(T) == 1                     ? 0
    : std::is_same_v<T, __half>        ? 6
    : std::is_same_v<T, float>         ? 7
    : std::is_same_v<T, double>        ? 8
    : std::is_same_v<T, __nv_bfloat16> ? 9
    : sizeof(T) == 2                   ? 1
                                       : (sizeof(T) == 4 ? 2 : 4) + (std::is_signed_v<T> ? 1 : 0);

// Returns the CUtensorMapSwizzle value for `mode`.
constexpr unsigned map_swizzle(tma::swizzle mode) noexcept {
  return mode == tma::swizzle::bytes128 ? 3 : static_cast<unsigned>(mode) / 32;
}

// The caller must have made a context current.
inline cudaError_t try_encode(encoded_map& result, const map_description& map, source_line where) {
  using sizes = const std::uint64_t*;
  using counts = const std::uint32_t*;
  static auto* const tiled =
      driver_function<cudaError_t(encoded_map*, unsigned, unsigned, const void*, sizes, sizes,
                                  counts, counts, unsigned, unsigned, unsigned, unsigned)>(
          "cuTensorMapEncodeTiled", where);
  static auto* const im2col = driver_function<cudaError_t(
      encoded_map*, unsigned, unsigned, const void*, sizes, sizes, const int*, const int*, unsigned,
      unsigned, counts, unsigned, unsigned, unsigned, unsigned)>("cuTensorMapEncodeIm2col", where);
  constexpr unsigned not_interleaved = 0;
  return map.im2col
             ? im2col(&result, map.data_type, map.rank, map.address, map.extent, map.stride,
                      map.lower, map.upper, map.channels, map.pixels, map.step, not_interleaved,
                      map.swizzle, map.promotion, map.nan_fill)
             : tiled(&result, map.data_type, map.rank, map.address, map.extent, map.stride, map.box,
                     map.step, not_interleaved, map.swizzle, map.promotion, map.nan_fill);
}

// NVIDIA's release notes for driver 595.71.05 report faults on Blackwell for tensors that are not
// dense, in allocations under 128 KB. Their workaround is to clear bit 85 of the map. This code has
// not been run on Blackwell.
inline void apply_blackwell_workaround(encoded_map& result, const map_description& map,
                                       int compute_capability) noexcept {
  const bool blackwell = compute_capability >= 100 && compute_capability < 130;
  if (blackwell && map.small_and_sparse) result.words[1] &= ~(std::uint64_t{1} << (85 - 64));
}

// Returns a valid device address for the map of an empty tensor. TMA needs the address to be mapped
// even for a transfer that is entirely out of bounds.
inline const void* empty_tensor_address(int device, source_line where) {
  atomic<void*>& shared = record_of(device).empty_tensor;
  if (shared.load() != nullptr) return shared.load();
  // The memory comes from the pool, because the pool outlives any context.
  const stream_handle service = service_stream(context_on(device, where), where);
  const relaxed_capture_guard relaxed;
  void* address = nullptr;
  require(cudaMallocFromPoolAsync(&address, 256, pool_of(device, where), service.native),
          "allocating device memory", where);
  require(cudaStreamSynchronize(service.native), "allocating device memory", where);
  void* other_threads = nullptr;
  if (!shared.compare_exchange(other_threads, address))
    require(cudaFreeAsync(address, service.native), "freeing device memory", where);
  return shared.load();
}

inline encoded_map encode(map_description map, token owner, source_line where) {
  resource_refs held;
  held.add(owner);
  held.acquire(where);
  const int home = owner ? held.entries().front().item->device : -1;
  const device gpu = device_from_id(home < 0 ? any_context(where).device : home);
  const int capability = gpu.compute_capability(where);
  if (capability < 90)
    fail("TMA needs compute capability 9.0", {{"device", gpu.id()}, {"capability", capability}},
         where);
  const device_guard guard(gpu, where);
  if (map.address == nullptr) map.address = empty_tensor_address(gpu.id(), where);
  encoded_map result{};
  require(try_encode(result, map, where), "encoding a tensor map", where);
  apply_blackwell_workaround(result, map, capability);
  return result;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
