// Prefetches and advice for managed memory. They do nothing on a device that does not migrate pages
// on demand.
#pragma once

#include <cudasafe/memory/detail/endpoint.hpp>
#include <cudasafe/memory/host_buffers.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// The type of `host`.
struct host_t {};
/// Selects the host as the `processor` of `prefetch` or `advise`.
inline constexpr host_t host;

/// The host or a device.
class processor {
 public:
  /// The host.
  processor(host_t /*host*/) noexcept : inside_{cudaMemLocationTypeHost, 0} {}
  /// A device.
  processor(device gpu) noexcept : inside_{cudaMemLocationTypeDevice, gpu.id()} {}

 private:
  friend struct detail::access;
  cudaMemLocation inside_;
};

/// How a managed buffer will be used. The values are those of `cudaMemAdvise`.
enum class advice : std::uint8_t {
  read_mostly = cudaMemAdviseSetReadMostly,                ///< Each reader keeps its own copy.
  preferred_location = cudaMemAdviseSetPreferredLocation,  ///< Pages prefer the processor.
  accessed_by = cudaMemAdviseSetAccessedBy,  ///< The processor keeps the pages mapped.
};

/// Enqueues a migration of the buffer's pages to `target`.
///
/// @throws usage_error if the stream is being captured.
template <element T>
void prefetch(stream_ref stream, const managed_buffer<T>& buffer, processor target,
              source_line where = {}) {
  const detail::endpoint pages = detail::endpoint_at(buffer, where);
  detail::resource_refs used;
  used.add(pages.key);
  const detail::submission work(detail::handle_of(stream), used, detail::work_kind::other, where);
  work.refuse_capture("a prefetch cannot be captured; do it before launching the graph");
  if (pages.count == 0 || !detail::pages_migrate_on_demand(stream.device(where).id(), where))
    return;
  detail::require(
      CUDASAFE_CUDA13_NAME(cudaMemPrefetchAsync, _v2)(
          pages.address, pages.bytes(), detail::access::inside(target), 0, work.stream()),
      "prefetching", where, {{"bytes", pages.bytes()}});
}

/// Applies `hint` to the buffer for the rest of its life. `read_mostly` ignores `subject`.
template <element T>
void advise(managed_buffer<T>& buffer, advice hint, processor subject = host,
            source_line where = {}) {
  const detail::endpoint pages = detail::endpoint_at(buffer, where);
  if (pages.count == 0) return;
  const cudaMemLocation location = detail::access::inside(subject);
  detail::context_record& context = detail::any_context(where);
  const int asked = location.type == cudaMemLocationTypeDevice ? location.id : context.device;
  if (!detail::pages_migrate_on_demand(asked, where)) return;
  const detail::context_guard guard(context, where);
  static_cast<detail::host_memory&>(*detail::access::inside(buffer).block()).block.advised = true;
  const detail::relaxed_capture_guard relaxed;
  detail::require(CUDASAFE_CUDA13_NAME(cudaMemAdvise, _v2)(
                      pages.address, pages.bytes(), static_cast<cudaMemoryAdvise>(hint), location),
                  "advising", where, {{"bytes", pages.bytes()}});
}

}  // namespace cudasafe::inline CUDASAFE_ABI
