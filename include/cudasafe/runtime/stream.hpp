// CUDA streams: `stream` owns one, and `stream_ref` refers to any.
#pragma once

#include <concepts>
#include <cudasafe/runtime/event.hpp>
#include <utility>

#if CUDASAFE_SANITIZE
#include <cudasafe/detail/sanitizer/sanitizer.hpp>
#endif

namespace cudasafe::inline CUDASAFE_ABI {

// Declared here so that functions that take a stream can refuse a capture's recorder.
class recorder;

// Which default stream a null handle means under this file's compiler options. Use it only as a
// default argument: in the body of an inline function, the linker would keep one file's answer for
// all files.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define CUDASAFE_NULL_STREAM ::cudasafe::detail::null_stream::per_thread
#else
#define CUDASAFE_NULL_STREAM ::cudasafe::detail::null_stream::legacy
#endif

namespace detail {

enum class null_stream : std::uint8_t { legacy, per_thread };

inline cudaStream_t resolve_null_stream(cudaStream_t stream, null_stream meaning) noexcept {
  if (stream != nullptr) return stream;
  return meaning == null_stream::legacy ? cudaStreamLegacy : cudaStreamPerThread;
}

template <class T>
concept stream_wrapper = requires(const T& wrapper) {
  { wrapper.get() } -> std::same_as<cudaStream_t>;
};

}  // namespace detail

/// Refers to a stream without owning it: a `stream`, or a foreign one that cudasafe did not create,
/// including the default streams. A foreign stream is used only during the calls that it is passed
/// to.
class stream_ref {
 public:
  /// Refers to a foreign stream. A default stream's handle means the one of the current context.
  /// @pre `native` is null, a default stream's handle, or a stream that has not been destroyed.
  /// @throws cuda_error if the stream's context cannot be found.
  stream_ref(cudaStream_t native, source_line where = {},
             detail::null_stream meaning = CUDASAFE_NULL_STREAM)
      : inside_(detail::foreign_handle(detail::resolve_null_stream(native, meaning), where)) {}

  /// Refers to the foreign stream that `wrapper.get()` returns. `cuda::stream_ref` is such a
  /// wrapper.
  template <detail::stream_wrapper Wrapper>
  stream_ref(const Wrapper& wrapper, source_line where = {},
             detail::null_stream meaning = CUDASAFE_NULL_STREAM)
      : stream_ref(wrapper.get(), where, meaning) {}

  /// Blocks until the stream's work has finished, then rethrows the exception that one of its host
  /// callbacks threw, if any.
  /// @pre The stream is not being captured.
  /// @throws usage_error if it is, or if the `stream` has been moved from or destroyed.
  /// @throws cuda_error if work on the GPU has faulted.
  ///
  /// ```cpp
  /// cs::launch(stream, cs::cover(values.size()), add<>, values, 1);
  /// stream.synchronize();
  /// ```
  void synchronize(source_line where = {}) const { detail::observe_stream(inside_, true, where); }

  /// Another name for `synchronize`.
  void sync(source_line where = {}) const { synchronize(where); }

  /// Returns whether the stream's work has finished, without waiting for it. If it has, rethrows a
  /// host callback's exception. It has the precondition and exceptions of `synchronize`.
  [[nodiscard]] bool query(source_line where = {}) const {
    return detail::observe_stream(inside_, false, where);
  }

  /// Another name for `query`.
  [[nodiscard]] bool done(source_line where = {}) const { return query(where); }

  /// Makes later work on this stream wait for `point`. The host does not wait.
  /// @pre If this stream is being captured, `point` was last recorded in the same capture.
  /// @throws usage_error if it was not, or if either object has been moved from.
  ///
  /// ```cpp
  /// first.record(stop);
  /// second.wait(stop);
  /// ```
  void wait(const event& point, source_line where = {}) const {
    detail::access::inside(point).checked("event", where).await_on(inside_, where);
  }

  /// Makes later work on this stream wait for the work enqueued on `other` so far. The host does
  /// not wait.
  /// @pre If this stream is being captured, `other` belongs to the same capture.
  /// @throws usage_error if it does not, or if either `stream` has been moved from or destroyed.
  ///
  /// ```cpp
  /// cs::launch(second, cs::cover(4), add<>, values, 1);
  /// third.wait(second);
  /// ```
  void wait(stream_ref other, source_line where = {}) const {
    detail::wait_for_stream(inside_, other.inside_, where);
  }

  /// Records `point` after the work enqueued so far, replacing any earlier recording.
  /// @pre The event and the stream are on the same device.
  /// @throws usage_error if they are not, or if either has been moved from.
  ///
  /// ```cpp
  /// cs::fill(first, values, 5);
  /// first.record(stop);
  /// ```
  void record(event& point, source_line where = {}) const {
    detail::access::inside(point).checked("event", where).record_on(inside_, where);
  }

  /// Records a new event after the work enqueued so far, and returns it.
  [[nodiscard]] event record(source_line where = {}) const {
    event point = detail::access::make_on_host<event>(detail::context_of(inside_, where),
                                                      unsigned{cudaEventDisableTiming}, where);
    record(point, where);
    return point;
  }

  /// The device that the stream's work runs on.
  [[nodiscard]] cudasafe::device device(source_line where = {}) const {
    return detail::device_from_id(detail::context_of(inside_, where).device);
  }

  /// Whether the stream is being captured, so that its work is recorded into a graph and not run.
  [[nodiscard]] bool capturing(source_line where = {}) const {
    return detail::stream_access(inside_, where).capture().active;
  }

  /// The CUDA handle. cudasafe does not keep alive the memory that raw calls use through it, so
  /// prefer `enqueue`, which does.
  [[nodiscard]] cudaStream_t native(source_line where = {}) const {
    detail::expose_to_raw_calls(inside_, where);
    return inside_.native;
  }

 private:
  friend struct detail::access;

  explicit stream_ref(const detail::stream_handle& handle) noexcept : inside_(handle) {}

  detail::stream_handle inside_;
};

/// Decides whose blocks are scheduled first when several streams have work ready. `high` is the
/// device's highest priority.
enum class priority : std::uint8_t { normal, high };

/// The type of `auto_order`, which `<cudasafe/ordering.hpp>` defines.
class auto_order_t {
  friend struct detail::access;
  using observer = detail::work_observer& (*)();
  CUDASAFE_HOST_DEVICE constexpr explicit auto_order_t(observer find) noexcept : inside_(find) {}

  observer inside_;
};

/// Owns a non-blocking stream, which does not synchronize with the default stream. The destructor
/// does not wait: enqueued work still runs, and its buffers stay alive until it finishes.
///
/// ```cpp
/// const cs::stream stream;
/// cs::device_buffer<int> values(stream, 4, 1);
/// ```
class stream : public stream_ref {
 public:
  /// Creates a stream on the current device.
  /// @throws cuda_error if there is no GPU, or CUDA cannot create the stream.
  stream(source_line where = {}) : stream(priority::normal, where) {}
  /// Creates a stream of the given priority on the current device.
  explicit stream(priority level, source_line where = {})
      : stream(cudasafe::device::current(where), level, where) {}
  /// Creates a stream on `home`, which need not be the current device.
  explicit stream(cudasafe::device home, priority level = priority::normal, source_line where = {})
      : stream(detail::context_on(home.id(), where), level, where) {}
  /// Creates a stream that waits by itself for conflicting work on other such streams.
  explicit stream(auto_order_t order, priority level = priority::normal, source_line where = {})
      : stream(cudasafe::device::current(where), order, level, where) {}
  /// The same, on `home`.
  stream(cudasafe::device home, auto_order_t order, priority level = priority::normal,
         source_line where = {})
      : stream(home, level, where) {
    own_->ordering = &detail::access::inside(order)();
  }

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

  // The stream to destroy. It is stored apart from the base's handle, because an assignment through
  // a `stream_ref&` can make that refer to another stream.
  detail::timeline* own_;
};

namespace detail {

// A stream parameter that also records the caller's line. It serves variadic functions, which have
// no room for a defaulted `source_line` at the end.
struct stream_at {
  template <std::convertible_to<stream_ref> Stream>
    requires(!std::constructible_from<stream_ref, Stream, source_line, null_stream>)
  stream_at(Stream&& given, source_line line = {})
      : stream(std::forward<Stream>(given)), where(line) {}

  template <std::convertible_to<stream_ref> Stream>
    requires std::constructible_from<stream_ref, Stream, source_line, null_stream>
  stream_at(Stream&& foreign, source_line line = {}, null_stream meaning = CUDASAFE_NULL_STREAM)
      : stream(std::forward<Stream>(foreign), line, meaning), where(line) {}

  // Accepts the literal 0 as the default stream. The templates above would deduce `int` for it.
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
