#pragma once

#include <concepts>
#include <cudasafe/runtime/event.hpp>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI {

class recorder;

// What a null handle means under this file's compiler options. It is only ever a default argument,
// because the linker would keep one inline function's answer for all files.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define CUDASAFE_NULL_STREAM ::cudasafe::detail::null_stream::per_thread
#else
#define CUDASAFE_NULL_STREAM ::cudasafe::detail::null_stream::legacy
#endif

namespace detail {

enum class null_stream : std::uint8_t { legacy, per_thread };

inline cudaStream_t spelt_out(cudaStream_t stream, null_stream meaning) noexcept {
  if (stream != nullptr) return stream;
  return meaning == null_stream::legacy ? cudaStreamLegacy : cudaStreamPerThread;
}

template <class T>
concept stream_wrapper = requires(const T& wrapper) {
  { wrapper.get() } -> std::same_as<cudaStream_t>;
};

}  // namespace detail

/// Names a stream without owning it: one of ours, or any foreign one, the default stream too.
/// A foreign stream is touched only during the calls that are given it.
class stream_ref {
 public:
  /// Names a foreign stream. A default stream is that of the context that is current now.
  stream_ref(cudaStream_t native, source_line where = {},
             detail::null_stream meaning = CUDASAFE_NULL_STREAM)
      : inside_(detail::foreign_handle(detail::spelt_out(native, meaning), where)) {}

  /// Names the foreign stream that `wrapper.get()` gives, as `cuda::stream_ref` does.
  template <detail::stream_wrapper Wrapper>
  stream_ref(const Wrapper& wrapper, source_line where = {},
             detail::null_stream meaning = CUDASAFE_NULL_STREAM)
      : stream_ref(wrapper.get(), where, meaning) {}

  /// Blocks until the stream's work is done. Rethrows what one of its callbacks threw.
  void synchronize(source_line where = {}) const { detail::observe_stream(inside_, true, where); }

  /// Another name for `synchronize`.
  void sync(source_line where = {}) const { synchronize(where); }

  /// Whether the stream's work is done. If so, rethrows what one of its callbacks threw.
  [[nodiscard]] bool query(source_line where = {}) const {
    return detail::observe_stream(inside_, false, where);
  }

  /// Another name for `query`.
  [[nodiscard]] bool done(source_line where = {}) const { return query(where); }

  /// Makes later work on this stream wait for `point`. The host does not wait.
  void wait(const event& point, source_line where = {}) const {
    detail::access::inside(point).checked("event", where).await_on(inside_, where);
  }

  /// Makes later work on this stream wait for the work that `other` has been given so far.
  void wait(stream_ref other, source_line where = {}) const {
    detail::wait_for_stream(inside_, other.inside_, where);
  }

  /// Moves `point` to the end of the stream's work so far.
  void record(event& point, source_line where = {}) const {
    detail::access::inside(point).checked("event", where).record_on(inside_, where);
  }

  /// A new event at the end of the stream's work so far.
  [[nodiscard]] event record(source_line where = {}) const {
    event point = detail::access::make_on_host<event>(detail::context_of(inside_, where),
                                                      unsigned{cudaEventDisableTiming}, where);
    record(point, where);
    return point;
  }

  /// The device that the stream's work runs on.
  [[nodiscard]] cudasafe::device device(source_line where = {}) const {
    return detail::device_numbered(detail::context_of(inside_, where).device);
  }

  /// Whether work given to the stream goes into a graph.
  [[nodiscard]] bool capturing(source_line where = {}) const {
    return detail::stream_access(inside_, where).capture().active;
  }

  /// The CUDA handle. Memory that raw calls use through it is not kept alive; see `enqueue`.
  [[nodiscard]] cudaStream_t native(source_line where = {}) const {
    detail::expose(inside_, where);
    return inside_.native;
  }

 private:
  friend struct detail::access;

  explicit stream_ref(const detail::stream_handle& handle) noexcept : inside_(handle) {}

  detail::stream_handle inside_;
};

/// How soon a stream's blocks are scheduled, when several streams have some waiting.
enum class priority : std::uint8_t { normal, high };

/// Owns a stream that does not synchronise with the default stream. Destroying it does not wait:
/// its work still runs, and keeps its buffers.
class stream : public stream_ref {
 public:
  /// A stream on the current device.
  stream(source_line where = {}) : stream(priority::normal, where) {}
  /// A stream of the given priority on the current device.
  explicit stream(priority level, source_line where = {})
      : stream(cudasafe::device::current(where), level, where) {}
  /// A stream on `home`.
  explicit stream(cudasafe::device home, priority level = priority::normal, source_line where = {})
      : stream(detail::context_on(home.id(), where), level, where) {}

  stream(stream&& other) noexcept : stream_ref(other), own_(std::exchange(other.own_, nullptr)) {
    other.handle() = {};
  }
  stream& operator=(stream&& other) noexcept {
    stream former(std::move(other));
    std::swap(handle(), former.handle());
    std::swap(own_, former.own_);
    return *this;
  }
  CUDASAFE_NO_COPIES(stream);

  ~stream() {
    if (own_ != nullptr) detail::close_stream(*own_);
  }

 private:
  friend struct detail::access;

  stream(detail::context_record& home, priority level, source_line where)
      : stream_ref(open(home, level, where)), own_(handle().owned) {}

  detail::stream_handle& handle() noexcept { return detail::access::inside<stream_ref>(*this); }

  static stream_ref open(detail::context_record& home, priority level, source_line where) {
    const detail::context_guard guard(home, where);
    int highest = 0;
    if (level == priority::high) {
      detail::require(cudaDeviceGetStreamPriorityRange(nullptr, &highest), "reading priorities",
                      where);
    }
    return detail::access::make_on_host<stream_ref>(
        detail::handle_of(detail::open_stream(home, highest, where)));
  }

  // Apart from the base, which an assignment through a stream_ref& can point elsewhere.
  detail::timeline* own_;
};

namespace detail {

// A stream argument that also notes the caller's line, for functions whose variadic tail leaves no
// room for a default argument.
struct stream_at {
  template <std::convertible_to<stream_ref> Stream>
    requires(!std::constructible_from<stream_ref, Stream, source_line, null_stream>)
  stream_at(Stream&& given, source_line line = {})
      : stream(std::forward<Stream>(given)), where(line) {}

  template <std::convertible_to<stream_ref> Stream>
    requires std::constructible_from<stream_ref, Stream, source_line, null_stream>
  stream_at(Stream&& foreign, source_line line = {}, null_stream meaning = CUDASAFE_NULL_STREAM)
      : stream(std::forward<Stream>(foreign), line, meaning), where(line) {}

  // A template would take the literal 0 for an int.
  stream_at(cudaStream_t foreign, source_line line = {}, null_stream meaning = CUDASAFE_NULL_STREAM)
      : stream(foreign, line, meaning), where(line) {}

  stream_ref stream;
  source_line where;
};

inline const stream_handle& handle_of(const stream_ref& stream) noexcept {
  return access::inside(stream);
}

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
