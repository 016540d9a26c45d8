// Host functions that run in stream order.
#pragma once

#include <concepts>
#include <cudasafe/core/threads.hpp>
#include <cudasafe/runtime/stream.hpp>
#include <cudasafe/runtime/users_object.hpp>
#include <type_traits>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// Owns the closure until its last run is over. The closure is destroyed on a user's thread.
class callback : public resource {
 public:
  callback() : resource(disposal::after_uses) { listeners.push_back(&stream_id_); }

  static void CUDART_CB enter(void* self) noexcept {
    callback& running = *static_cast<callback*>(self);
    const bool nested = std::exchange(this_thread().in_callback, true);
    try {
      running.run();
    } catch (...) {
      process_state<inbox>().post_exception(running.stream_id_.load(), std::current_exception());
    }
    this_thread().in_callback = nested;
  }

 private:
  virtual void run() = 0;

  // The stream whose next sync rethrows.
  atomic<unsigned long long> stream_id_{inbox::any_stream};
};

template <std::invocable Closure>
class closure_callback final : public callback {
 public:
  explicit closure_callback(Closure closure) : closure_(std::move(closure)) {}

 private:
  void run() override { closure_.value(); }

  users_object<Closure> closure_;
};

// Specialised by the buffers that the host can reach: `span(buffer, held)` gives their elements.
template <class Buffer>
struct host_argument;

template <class Buffer>
concept host_reachable = requires(Buffer& buffer, holds& held) {
  host_argument<std::remove_cvref_t<Buffer>>::span(buffer, held, source_line{});
};

template <class... Buffers>
consteval bool require_host_arguments() {
  constexpr bool reachable = (host_reachable<Buffers> && ...);
  static_assert(reachable,
                "cudasafe: a host callback takes only pinned and managed buffers; capture plain "
                "values in the closure");
  return reachable;
}

template <class Function, host_reachable... Buffers>
owner<callback> make_callback(source_line where, Function function, Buffers&... buffers) {
  holds held;
  auto closure = [function = std::move(function),
                  ... spans = host_argument<std::remove_cv_t<Buffers>>::span(
                      buffers, held, where)]() mutable { function(spans...); };
  owner<callback> made = owner<closure_callback<decltype(closure)>>::make(std::move(closure));
  held.give_to(*made, -1, where);
  return made;
}

inline void submit_callback(const stream_at& at, const owner<callback>& job) {
  holds used;
  used.add(job.key());
  const submission work(handle_of(at.stream), used, work_kind::other, at.where);
  // Earlier closures would otherwise pile up until the next sync.
  collect_some();
  require(cudaLaunchHostFunc(work.stream(), callback::enter, &*job), "enqueueing a callback",
          at.where);
}

}  // namespace detail

/// Runs `function` on a driver thread when the stream gets there, with a `std::span` for each
/// pinned or managed buffer. It must not call CUDA. What it throws, the stream's next `sync`
/// rethrows.
template <std::move_constructible Function, class... Buffers>
void call_on_host(detail::stream_at stream, Function function, Buffers&&... buffers) {
  if constexpr (detail::require_host_arguments<Buffers...>()) {
    detail::submit_callback(stream,
                            detail::make_callback(stream.where, std::move(function), buffers...));
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI
