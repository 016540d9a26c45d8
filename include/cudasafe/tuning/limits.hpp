// The limits of a device that a program can change.
#pragma once

#include <cudasafe/core/narrow.hpp>
#include <cudasafe/runtime/device.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// A limit of `cudaDeviceSetLimit`. All but `pending_launches` are in bytes.
enum class limit : std::uint8_t {
  stack_size = cudaLimitStackSize,                           ///< Of each thread.
  printf_buffer = cudaLimitPrintfFifoSize,                   ///< Fixed once a kernel has printed.
  malloc_heap = cudaLimitMallocHeapSize,                     ///< Fixed once a kernel has used it.
  pending_launches = cudaLimitDevRuntimePendingLaunchCount,  ///< Launches from device code.
  l2_fetch_granularity = cudaLimitMaxL2FetchGranularity,     ///< A hint, up to 128.
  persisting_l2 = cudaLimitPersistingL2CacheSize  ///< The part of L2 for `l2_persistence`.
};

/// Returns a limit of `gpu`.
[[nodiscard]] inline index64 get_limit(device gpu, limit which, source_line where = {}) {
  const detail::context_guard guard(detail::context_on(gpu.id(), where), where);
  const detail::relaxed_capture_guard relaxed;
  std::size_t value = 0;
  const cudaError_t status =
      detail::clear_last_error(cudaDeviceGetLimit(&value, static_cast<cudaLimit>(which)));
  if (status == cudaErrorUnsupportedLimit)
    detail::fail("the device has no such limit", {{"limit", static_cast<int>(which)}}, where);
  detail::require(status, "reading a limit", where);
  return value;
}

/// Sets a limit of `gpu`, and returns the value that CUDA chose, which may be rounded. It may wait
/// for all work on the device.
///
/// @throws usage_error if `value` is out of range, or the limit can no longer change.
/// @throws out_of_memory if the device has too little memory for it.
inline index64 set_limit(device gpu, limit which, index64 value, source_line where = {}) {
  const index64 now = get_limit(gpu, which, where);
  const index64 most = which == limit::persisting_l2
                           ? index64{gpu.attribute(cudaDevAttrMaxPersistingL2CacheSize, where)}
                       : which == limit::l2_fetch_granularity ? index64{128}
                                                              : index64{INT64_MAX};
  detail::expect(value >= 0 && value <= most, "the limit's value is out of range", {"value", value},
                 {"most", most}, where);
  if (value == now) return now;
  const detail::context_guard guard(detail::context_on(gpu.id(), where), where);
  const detail::relaxed_capture_guard relaxed;
  const cudaError_t status = detail::clear_last_error(
      cudaDeviceSetLimit(static_cast<cudaLimit>(which), static_cast<std::size_t>(value)));
  if (status == cudaErrorInvalidValue) {
    detail::fail(
        "the limit is too large, or a kernel has already used printf or malloc; set it before that",
        {{"value", value}, {"now", now}}, where);
  }
  detail::require(status, "setting a limit", where, {{"value", value}});
  return get_limit(gpu, which, where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
