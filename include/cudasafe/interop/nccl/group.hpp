// Groups of NCCL calls.
//
// NCCL enqueues a group's work in ncclGroupEnd, so that is where its memory must be tracked. Every
// call is therefore recorded first, and all are made later, inside one submission for each stream.
#pragma once

#include <algorithm>
#include <cudasafe/interop/nccl/communicator.hpp>
#include <functional>
#include <list>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

class nccl_group {
 public:
  using call = std::function<ncclResult_t(ncclComm_t, cudaStream_t)>;

  // The group that this thread is recording, if any.
  static nccl_group*& open() noexcept {
    thread_local nccl_group* group = nullptr;
    return group;
  }

  void add(stream_ref stream, const nccl::communicator& ranks, const endpoint& from,
           const endpoint& to, call make, source_line where) {
    const stream_handle& handle = handle_of(stream);
    const auto gather = [&](resource_refs& used) {
      view_collector{used}(ranks.view(where));
      used.add(from.key, from.read());
      used.add(to.key, to.write());
      used.acquire(where);
    };
    // A refused call must leave nothing in the group.
    resource_refs trial;
    gather(trial);
    trial.require_reachable(context_of(handle, where).device, where);
    auto own = std::ranges::find_if(streams_, [&](const on_stream& other) {
      return handle_of(other.stream).native == handle.native &&
             handle_of(other.stream).context == handle.context;
    });
    if (own == streams_.end()) own = streams_.emplace(own, stream, where);
    gather(own->used);
    calls_.push_back({ranks.native(where), handle.native, handle.context, std::move(make), where});
  }

  void launch() { enter(streams_.begin()); }

 private:
  struct on_stream {
    on_stream(stream_ref given, source_line line) : stream(given), where(line) {}

    stream_ref stream;
    source_line where;
    resource_refs used;
  };

  struct recorded {
    ncclComm_t communicator;
    cudaStream_t stream;
    context_record* context;
    call make;
    source_line where;
  };

  // NOLINTNEXTLINE(misc-no-recursion): each stream's submission must last until the group's end
  void enter(std::list<on_stream>::iterator next) {
    if (next == streams_.end()) return make_calls();
    const library_call work({next->stream, next->where}, next->used);
    enter(std::next(next));
  }

  void make_calls() const {
    if (calls_.empty()) return;
    require_nccl(ncclGroupStart(), calls_.front().where);
    for (const recorded& each : calls_) {
      // A default stream's handle means that of the current context.
      const context_scope scope(*each.context);
      const ncclResult_t status = each.make(each.communicator, each.stream);
      if (status == ncclSuccess || status == ncclInProgress) continue;
      ncclGroupEnd();
      require_nccl(status, each.where);
    }
    const ncclResult_t status = ncclGroupEnd();
    for (const recorded& each : calls_)
      require_nccl(settled(status, each.communicator), each.where);
  }

  std::list<on_stream> streams_;
  std::vector<recorded> calls_;
};

}  // namespace detail

namespace nccl {

/// Calls `body`, and then starts the calls of this namespace that it has made, as one NCCL group.
/// Use it for sends and receives that depend on each other, and when one thread drives several
/// ranks. Their work is enqueued after any other work that `body` enqueues, and their memory stays
/// alive. If `body` throws, none is enqueued. Groups may nest.
///
/// ```cpp
/// nccl::group([&] {
///   // ...
/// });
/// ```
template <std::invocable Body>
void group(Body&& body) {
  detail::nccl_group*& open = detail::nccl_group::open();
  if (open != nullptr) return (void)body();
  detail::nccl_group calls;
  open = &calls;
  try {
    body();
  } catch (...) {
    open = nullptr;
    throw;
  }
  open = nullptr;
  calls.launch();
}

}  // namespace nccl
}  // namespace cudasafe::inline CUDASAFE_ABI
