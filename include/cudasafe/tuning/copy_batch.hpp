// Many copies in one call.
#pragma once

#include <algorithm>
#include <cudasafe/memory/copy.hpp>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI {

/// A list of independent copies between buffers and spans, which is much faster to enqueue than as
/// many calls of `copy`. It holds views, so their owners must live until it is enqueued.
///
/// ```cpp
/// cs::copy_batch gather;
/// // ...
/// gather.enqueue(stream);
/// ```
class copy_batch {
 public:
  /// Adds a copy. Host memory must be pinned.
  /// @throws usage_error if the lengths differ, or the ends overlap.
  template <class From, class To>
  void add(From&& from, To&& to, source_line where = {}) {
    static_assert(
        !detail::host_range<From> && !detail::host_range<To>,
        "cudasafe: a batch cannot wait for ordinary host memory; use a pinned_buffer, or copy");
    if constexpr (detail::require_copy_ends<From, To>()) {
      const item next{detail::endpoint_at(from, where), detail::endpoint_at(to, where)};
      detail::check_copy(next.from, next.to, where);
      if (next.from.count > 0) items_.push_back(next);
    }
  }

  /// The number of copies that are not empty.
  [[nodiscard]] index64 size() const noexcept { return items_.size(); }

  /// Enqueues the copies, which run in any order. A batch can be enqueued again. Under capture, and
  /// on the default stream, where CUDA has no such call, each becomes a copy of its own.
  ///
  /// @throws usage_error if one copy writes what another reads or writes, a view's owner has been
  ///   destroyed, or the stream's device cannot access the memory.
  void enqueue(stream_ref stream, source_line where = {}) const {
    check_independent(where);
    detail::resource_refs used;
    for (const item& each : items_) {
      used.add(each.from.key, each.from.read());
      used.add(each.to.key, each.to.write());
    }
    detail::submission work(detail::handle_of(stream), used, detail::work_kind::kernel, where);
    if (items_.empty()) return;
    work.declare({detail::operation_kind::copy});
    if (!work.capture().active && work.stream() != cudaStreamLegacy)
      return detail::require(submit_batch(work.stream()), "copying a batch", where,
                             {{"copies", size()}});
    for (const item& each : items_) {
      detail::require(cudaMemcpyAsync(each.to.address, each.from.address, each.from.bytes(),
                                      cudaMemcpyDefault, work.stream()),
                      "copying", where, {{"bytes", each.from.bytes()}});
    }
  }

 private:
  struct item {
    detail::endpoint from;
    detail::endpoint to;
  };

  void check_independent(source_line where) const {
    struct byte_range {
      std::uint64_t first;
      std::uint64_t end;
      std::size_t copy;
      bool is_written;
    };
    std::vector<byte_range> all;
    all.reserve(2 * items_.size());
    for (std::size_t i = 0; i < items_.size(); ++i) {
      for (const detail::endpoint* end : {&items_[i].from, &items_[i].to}) {
        const std::uint64_t first = detail::word_of(end->address);
        all.push_back({first, first + end->bytes(), i, end == &items_[i].to});
      }
    }
    std::ranges::sort(all, {}, &byte_range::first);
    byte_range furthest{};
    byte_range last_written{};
    for (const byte_range& next : all) {
      if (const byte_range& rival = next.is_written ? furthest : last_written;
          next.first < rival.end) {
        detail::fail("a batch's copies run in any order, so none may write what another uses",
                     {{"copy", rival.copy}, {"and copy", next.copy}}, where);
      }
      if (next.end > furthest.end) furthest = next;
      if (next.is_written) last_written = next;
    }
  }

  cudaError_t submit_batch(cudaStream_t stream) const {
    std::vector<void*> targets;
    std::vector<void*> sources;
    std::vector<std::size_t> sizes;
    for (const item& each : items_) {
      targets.push_back(each.to.address);
      sources.push_back(each.from.address);
      sizes.push_back(each.from.bytes());
    }
    cudaMemcpyAttributes in_stream_order{};
    in_stream_order.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    std::size_t first = 0;
#if CUDART_VERSION >= 13000
    return cudaMemcpyBatchAsync(targets.data(), sources.data(), sizes.data(), sizes.size(),
                                &in_stream_order, &first, 1, stream);
#else
    std::size_t failed = 0;
    return cudaMemcpyBatchAsync(targets.data(), sources.data(), sizes.data(), sizes.size(),
                                &in_stream_order, &first, 1, &failed, stream);
#endif
  }

  std::vector<item> items_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI
