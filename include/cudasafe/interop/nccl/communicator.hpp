// The owner of an NCCL communicator.
#pragma once

#include <nccl.h>

#include <cudasafe/interop/owned_handle.hpp>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

inline void require_nccl(ncclResult_t status, source_line where) {
  if (status == ncclSuccess) return;
  raise(library_error(status, message("NCCL failed",
                                      {{"status", ncclGetErrorString(status)},
                                       {"saying", ncclGetLastError(nullptr)}},
                                      where)
                                  .text()));
}

// A non-blocking communicator returns before it has enqueued its work.
inline ncclResult_t settled(ncclResult_t status, ncclComm_t communicator) noexcept {
  while (status == ncclInProgress) {
    if (const ncclResult_t asked = ncclCommGetAsyncError(communicator, &status);
        asked != ncclSuccess)
      return asked;
  }
  return status;
}

}  // namespace detail

namespace nccl {

/// Returns a new id. One rank makes it, and sends its bytes to the others by any means.
[[nodiscard]] inline ncclUniqueId unique_id(source_line where = {}) {
  ncclUniqueId id;
  detail::require_nccl(ncclGetUniqueId(&id), where);
  return id;
}

/// Owns one rank's `ncclComm_t`, which is destroyed once its work has finished and no graph refers
/// to it. As in NCCL, one thread may use it at a time.
class communicator {
 public:
  /// Joins `ranks` ranks, on the stream's device. It waits until all have called it with one `id`.
  ///
  /// @throws usage_error unless `0 <= rank && rank < ranks`.
  /// @throws library_error if NCCL fails.
  communicator(stream_ref stream, const ncclUniqueId& id, int rank, int ranks,
               source_line where = {})
      : inside_(
            stream,
            [&](ncclComm_t* made) {
              detail::expect(rank >= 0 && rank < ranks, "there is no such rank", {"rank", rank},
                             {"ranks", ranks}, where);
              detail::require_nccl(ncclCommInitRank(made, ranks, id, rank), where);
            },
            ncclCommDestroy, where),
        rank_(rank),
        ranks_(ranks) {}
  CUDASAFE_MOVE_ONLY(communicator);

  /// Returns a communicator for each stream's device, with ranks in that order.
  ///
  /// @throws library_error if NCCL fails, as it does if two streams share a device.
  template <std::ranges::forward_range Streams>
    requires std::convertible_to<std::ranges::range_reference_t<const Streams>, stream_ref>
  [[nodiscard]] static std::vector<communicator> for_all(const Streams& streams,
                                                         source_line where = {}) {
    std::vector<int> devices;
    devices.reserve(static_cast<std::size_t>(std::ranges::distance(streams)));
    for (const stream_ref stream : streams) devices.push_back(stream.device(where).id());
    if (devices.empty()) detail::fail("a communicator needs at least one rank", {}, where);
    std::vector<ncclComm_t> made(devices.size());
    const device_guard guard(device(devices.front(), where), where);
    detail::require_nccl(ncclCommInitAll(made.data(), narrow<int>(made.size()), devices.data()),
                         where);
    std::vector<communicator> all;
    all.reserve(made.size());
    for (const stream_ref stream : streams)
      all.push_back(communicator(stream, made[all.size()], ncclCommDestroy, where));
    return all;
  }

  /// Refers to a communicator of the stream's device that other code owns.
  ///
  /// @pre It is destroyed only after all work that uses it has finished.
  /// @throws usage_error if it is of another device.
  [[nodiscard]] static communicator borrow(stream_ref stream, ncclComm_t native,
                                           source_line where = {}) {
    return {stream, native, [](ncclComm_t /*kept*/) { return ncclSuccess; }, where};
  }

  /// This rank's number.
  [[nodiscard]] int rank() const noexcept { return rank_; }
  /// The number of ranks.
  [[nodiscard]] int size() const noexcept { return ranks_; }

  /// The NCCL handle, for calls that enqueue no work. For others, pass the communicator to
  /// `enqueue`.
  [[nodiscard]] ncclComm_t native(source_line where = {}) const { return inside_.native(where); }

  /// The view that `enqueue` takes. It also converts the communicator to that.
  [[nodiscard]] handle_ref<ncclComm_t> view(source_line where = {}) const& {
    return inside_.view(where);
  }
  CUDASAFE_TEMPORARY_VIEW handle_ref<ncclComm_t> view() const&&;

 private:
  communicator(stream_ref stream, ncclComm_t native, ncclResult_t (*destroy)(ncclComm_t),
               source_line where)
      : inside_(stream, [&](ncclComm_t* made) { *made = native; }, destroy, where) {
    int home = 0;
    detail::require_nccl(ncclCommCuDevice(native, &home), where);
    detail::expect(home == stream.device(where).id(),
                   "the communicator is of another device than the stream",
                   {"communicator's", home}, {"stream's", stream.device(where).id()}, where);
    detail::require_nccl(ncclCommUserRank(native, &rank_), where);
    detail::require_nccl(ncclCommCount(native, &ranks_), where);
  }

  owned_handle<ncclComm_t> inside_;
  int rank_ = 0;
  int ranks_ = 0;
};

}  // namespace nccl

template <>
struct argument_traits<nccl::communicator> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
