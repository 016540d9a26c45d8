// Keeps a range of memory in L2 while other data streams past it.
#pragma once

#include <cudasafe/memory/detail/endpoint.hpp>
#include <cudasafe/runtime/stream.hpp>
#include <cudasafe/tuning/limits.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// For its scope, asks that kernels launched or captured on a stream keep one range in the part of
/// L2 that `limit::persisting_l2` sets aside. If the range is larger than that, a fixed fraction of
/// it persists. It is only a hint, so it keeps no memory alive.
///
/// ```cpp
/// const cs::l2_persistence hot(stream, table);
/// ```
class l2_persistence {
 public:
  /// Sets the stream's access policy window to a buffer or span.
  ///
  /// @pre A foreign stream outlives this object.
  /// @throws usage_error if no part of L2 is set aside, or the range exceeds the device's largest
  ///   window.
  template <detail::gpu_range Range>
  [[nodiscard]] l2_persistence(stream_ref stream, const Range& range, source_line where = {})
      : stream_(stream) {
    const detail::endpoint hot = detail::endpoint_at(range, where);
    detail::resource_refs used;
    used.add(hot.key);
    used.acquire(where);
    const device gpu = stream.device(where);
    const index64 largest = gpu.attribute(cudaDevAttrMaxAccessPolicyWindowSize, where);
    detail::expect(hot.bytes() <= largest, "the range is too large to persist in L2",
                   {"bytes", hot.bytes()}, {"limit", largest}, where);
    const detail::stream_access access(detail::handle_of(stream), where);
    const index64 room = get_limit(gpu, limit::persisting_l2, where);
    if (room == 0)
      detail::fail("no part of L2 is set aside; call set_limit with limit::persisting_l2", {},
                   where);
    cudaStreamAttrValue window{};
    window.accessPolicyWindow = {hot.address, hot.bytes(),
                                 static_cast<float>(min(room, hot.bytes()).value()) /
                                     static_cast<float>(max(hot.bytes(), 1).value()),
                                 cudaAccessPropertyPersisting, cudaAccessPropertyStreaming};
    detail::require(cudaStreamGetAttribute(access.stream(), attribute, &previous_), operation,
                    where);
    detail::require(cudaStreamSetAttribute(access.stream(), attribute, &window), operation, where);
  }
  l2_persistence(const l2_persistence&) = delete;
  l2_persistence& operator=(const l2_persistence&) = delete;

  /// Restores the stream's previous window. Lines that persist stay until `reset_persisting_l2`, or
  /// until others replace them.
  ~l2_persistence() {
    const std::uint64_t errors = detail::this_thread().errors;
    try {
      const detail::stream_access access(detail::handle_of(stream_), detail::nowhere());
      detail::report_if_failed(cudaStreamSetAttribute(access.stream(), attribute, &previous_),
                               operation);
    } catch (const error&) {
      // The stream or its context has gone, and the window with it.
      detail::this_thread().errors = errors;
    }
  }

 private:
  static constexpr cudaStreamAttrID attribute = cudaStreamAttributeAccessPolicyWindow;
  static constexpr const char* operation = "setting a stream's access policy";

  stream_ref stream_;
  cudaStreamAttrValue previous_{};
};

/// Makes every line that persists in the L2 of `gpu` an ordinary one.
inline void reset_persisting_l2(device gpu, source_line where = {}) {
  const detail::context_guard guard(detail::context_on(gpu.id(), where), where);
  const detail::relaxed_capture_guard relaxed;
  detail::require(cudaCtxResetPersistingL2Cache(), "resetting L2", where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
