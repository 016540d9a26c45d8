// Host functions that run in stream order.
#pragma once

#include <concepts>
#include <cudasafe/detail/lifetime/callback_errors.hpp>
#include <cudasafe/runtime/detail/user_object.hpp>
#include <cudasafe/runtime/stream.hpp>
#include <type_traits>
#include <utility>

#define CUDASAFE_BODY_RULE                                                                        \
  "an if or while body cannot hold a host callback or an event node; put it before or after the " \
  "loop"

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <std::invocable Closure>
class closure_callback final : public callback {
 public:
  explicit closure_callback(Closure closure) : closure_(std::move(closure)) {}

 private:
  void run() override { closure_.value(); }

  user_object<Closure> closure_;
};

// Pinned and managed buffers overload `callback_span`, which adds the buffer to `held` and returns
// its elements.
template <class Buffer>
concept host_reachable =
    requires(Buffer& buffer, resource_refs& held) { callback_span(buffer, held, source_line{}); };

template <class... Buffers>
consteval bool require_host_arguments() {
  constexpr bool reachable = (host_reachable<Buffers> && ...);
  static_assert(reachable,
                "cudasafe: a host callback takes only pinned and managed buffers; capture plain "
                "values in the closure");
  return reachable;
}

// Binds `function` to the buffers' elements, and adds the buffers to `held`.
template <class Function, host_reachable... Buffers>
owner<callback> make_callback([[maybe_unused]] resource_refs& held,
                              [[maybe_unused]] source_line where, Function function,
                              Buffers&... buffers) {
  auto closure = [function = std::move(function),
                  ... spans = callback_span(buffers, held, where)]() mutable {
    function(spans...);
  };
  return owner<closure_callback<decltype(closure)>>::make(std::move(closure));
}

inline void submit_callback(const stream_at& at, owner<callback> job, resource_refs& used) {
  used.add(job.key());
  submission work(handle_of(at.stream), used, work_kind::other, at.where);
  if (work.capture().active && work.join_capture().is_body) fail(CUDASAFE_BODY_RULE, {}, at.where);
  work.declare({operation_kind::callback});
  job->enqueued_by(work);
  require(cudaLaunchHostFunc(work.stream(), callback::enter, &*job), "enqueueing a callback",
          at.where);
  // Drop the owner while the submission still has a reference. The closure's destructor is the
  // user's code, and a submission defers it, whereas an owner could run it inside this call.
  job = {};
}

}  // namespace detail

/// Enqueues `function` to run on a driver thread in stream order, with a `std::span` for each
/// pinned or managed buffer. An exception from it is rethrown once: by the stream's next
/// `synchronize`, or by `on_host` of a buffer that the stream used in or after the callback. If no
/// stream can rethrow it, it goes to the error handler.
/// @pre `function` does not call CUDA, directly or through cudasafe.
/// @throws usage_error if the stream is recording the body of an if or while node.
/// @throws cuda_error if CUDA cannot enqueue the callback.
///
/// ```cpp
/// cs::call_on_host(stream, [](std::span<int> out) { out[0] = 7; }, pinned);
/// ```
template <std::move_constructible Function, class... Buffers>
void call_on_host(detail::stream_at stream, Function function, Buffers&&... buffers) {
  if constexpr (detail::require_host_arguments<Buffers...>()) {
    detail::resource_refs used;
    detail::submit_callback(
        stream, detail::make_callback(used, stream.where, std::move(function), buffers...), used);
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI
