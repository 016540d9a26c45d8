// Copies between contiguous ranges of device and host memory.
#pragma once

#include <cudasafe/memory/detail/endpoint.hpp>
#include <cudasafe/runtime/stream.hpp>

#define CUDASAFE_PAGEABLE_RULE                                                                 \
  "a graph cannot use ordinary host memory, which it would touch again at each replay; use a " \
  "pinned_buffer, or transfer outside the capture"
#define CUDASAFE_PAGEABLE_CAPTURE CUDASAFE_REFUSE(CUDASAFE_PAGEABLE_RULE)

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class From, class To>
consteval bool require_copyable() {
  static_assert(std::is_same_v<std::remove_const_t<From>, std::remove_const_t<To>>,
                "cudasafe: a copy needs the same element type at both ends; convert in a kernel, "
                "or use as<U>()");
  static_assert(!std::is_const_v<To>,
                "cudasafe: cannot write into const elements, or into elements that hold views");
  return true;
}

template <class From, class To>
consteval bool require_copy_ends() {
  constexpr bool ranges = flat_range<From> && flat_range<To>;
  static_assert(
      ranges,
      "cudasafe: a copy takes buffers, views and contiguous host ranges; wrap a host "
      "pointer in std::span, borrow a device pointer, and use fill or to_host for one value");
  if constexpr (ranges) {
    static_assert(gpu_range<From> || gpu_range<To>,
                  "cudasafe: both ends of the copy are host ranges; use std::copy");
    static_assert(require_copyable<flat_element<From>, flat_element<To>>());
  }
  return ranges;
}

inline void check_copy(const endpoint& from, const endpoint& to, source_line where) {
  if (from.count != to.count) {
    fail("a copy needs the same length at both ends; take a subspan",
         {{"from", from.count}, {"to", to.count}}, where);
  }
  if (overlap(from, to))
    fail("the ends of a copy must not overlap", {{"bytes", from.bytes()}}, where);
}

// Whether cudaMemcpyAsync has finished reading `source` when it returns. The driver copies pageable
// memory to a staging buffer first, unless the GPU can read that memory in place.
CUDASAFE_OUTLINED inline bool upload_is_staged(const void* source, int device, source_line where) {
  cudaPointerAttributes attributes{};
  require(cudaPointerGetAttributes(&attributes, source), "examining a pointer", where);
  return attributes.type == cudaMemoryTypeUnregistered &&
         device_from_id(device).attribute(cudaDevAttrPageableMemoryAccess, where) == 0;
}

// A graph's memcpy node can use another device's memory only if it is mapped on the graph's device.
CUDASAFE_COLD inline void open_for_graph_copy(resource_refs& ends, int device, source_line where) {
  for (const resource_refs::entry& end : ends.entries()) {
    resource& memory = *end.item;
    if (memory.context == nullptr || memory.device == device) continue;
    int possible = 0;
    require(cudaDeviceCanAccessPeer(&possible, device, memory.device), "asking about peer access",
            where);
    if (possible == 0) continue;
    grant_pool_access(memory.device, device, where);
    memory.reachable_from(device, where);
  }
}

// If `fresh` is not null, this copy is its initialization, and its later uses on every stream are
// ordered after the copy.
inline void copy_bytes(const stream_handle& stream, const endpoint& from, const endpoint& to,
                       source_line where, resource* fresh = nullptr) {
  bool must_wait = from.foreign_host || to.foreign_host;
  {
    resource_refs used;
    used.add(from.key, from.read());
    used.add(to.key, to.write(fresh != nullptr));
    submission work(stream, used, fresh != nullptr ? work_kind::initialization : work_kind::other,
                    where);
    check_copy(from, to, where);
    if (must_wait) work.refuse_capture(CUDASAFE_PAGEABLE_RULE);
    if (from.count == 0) return;
    const int source_device = from.key ? used.entries().front().item->device : -1;
    const int target_device = to.key ? used.entries().back().item->device : -1;
    if (from.foreign_host && target_device >= 0)
      must_wait = !upload_is_staged(from.address, stream.device, where);
    // Without peer access, only cudaMemcpyPeerAsync works between the pools of two devices, but
    // that call cannot be captured.
    bool across = source_device >= 0 && target_device >= 0 && source_device != target_device;
    if (work.capture().active) {
      across = false;
      open_for_graph_copy(used, stream.device, where);
    }
    work.declare({operation_kind::copy});
    require(across ? cudaMemcpyPeerAsync(to.address, target_device, from.address, source_device,
                                         from.bytes(), work.stream())
                   : cudaMemcpyAsync(to.address, from.address, from.bytes(), cudaMemcpyDefault,
                                     work.stream()),
            "copying", where, {{"bytes", from.bytes()}});
    if (fresh != nullptr) work.prepares(*fresh);
  }
  if (must_wait) observe_stream(stream, true, where);
}

}  // namespace detail

/// Enqueues a copy between buffers, views and contiguous host ranges, on any devices. Both must
/// have the same element type, and at most one may be a host range. The call has finished with a
/// host range when it returns, which can mean waiting for the stream. A `pinned_buffer` avoids that
/// wait.
///
/// @pre Work on other streams that conflicts with the copy has been ordered with `wait`.
/// @throws usage_error if the lengths differ, the ranges overlap, a view's owner has been
///   destroyed, or a host range is used while the stream is being captured.
/// @throws cuda_error if the copy cannot be enqueued, or earlier work has faulted.
///
/// ```cpp
/// cs::copy(stream, values, pinned);
/// cs::copy(stream, pinned, first);
/// ```
template <class From, class To>
void copy(stream_ref stream, From&& from, To&& to, source_line where = {}) {
  if constexpr (detail::require_copy_ends<From, To>()) {
    detail::copy_bytes(detail::handle_of(stream), detail::endpoint_at(from, where),
                       detail::endpoint_at(to, where), where);
  }
}

template <class From, class To>
  requires detail::host_range<From> || detail::host_range<To>
CUDASAFE_PAGEABLE_CAPTURE void copy(const recorder&, From&&, To&&);

}  // namespace cudasafe::inline CUDASAFE_ABI
