// Lets kernels on one device access the memory of another.
#pragma once

#include <cudasafe/detail/driver/device_pool.hpp>
#include <cudasafe/runtime/device.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Whether the hardware lets kernels on `from` access memory on `to`. True if they are one device.
[[nodiscard]] inline bool can_access_peer(device from, device to, source_line where = {}) {
  int possible = 1;
  if (from != to) {
    detail::require(cudaDeviceCanAccessPeer(&possible, from.id(), to.id()),
                    "asking about peer access", where);
  }
  return possible != 0;
}

/// Lets kernels on `from` use existing and future buffers on `to`, in that direction only. Calling
/// it again is harmless. Copies of contiguous memory work without it.
/// @pre `can_access_peer(from, to)` is true.
/// @throws usage_error if it is not.
/// @throws cuda_error if CUDA cannot enable the access.
///
/// ```cpp
/// cs::enable_peer_access(cs::device(1), cs::device(0));
/// ```
inline void enable_peer_access(device from, device to, source_line where = {}) {
  if (from == to) return;
  const detail::facts pair = {{"from device", from.id()}, {"to device", to.id()}};
  if (!can_access_peer(from, to, where)) {
    detail::fail("the devices cannot reach each other; copy between them", pair, where);
  }
  const device_guard guard(from, where);
  const detail::relaxed_capture_guard relaxed;
  // This call covers borrowed memory. Memory pools ignore it, so ours is opened separately below.
  const cudaError_t status = detail::clear_last_error(cudaDeviceEnablePeerAccess(to.id(), 0));
  if (status != cudaErrorPeerAccessAlreadyEnabled) {
    detail::require(status, "enabling peer access", where, pair);
  }
  detail::grant_pool_access(to.id(), from.id(), where);
  detail::record_of(from.id()).peer_bits.fetch_or(detail::device_bit(to.id()));
}

}  // namespace cudasafe::inline CUDASAFE_ABI
