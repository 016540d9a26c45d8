// Sets every element of a contiguous range, with a memset where possible and otherwise a kernel.
#pragma once

#include <cstring>
#include <cudasafe/memory/copy.hpp>
#include <cudasafe/memory/detail/library_kernel.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// The length of the shortest pattern of 1, 2 or 4 bytes that repeats to make `value`, or 0 if there
// is none.
inline std::size_t repeat_length(const void* value, std::size_t size) noexcept {
  const auto* bytes = static_cast<const unsigned char*>(value);
  for (std::size_t length = 1; length <= 4 && size % length == 0; length *= 2) {
    if (std::memcmp(bytes, bytes + length, size - length) == 0) return length;
  }
  return 0;
}

// Enqueues a memset that writes the `length` bytes at `pattern` `count` times, `pitch` bytes apart.
inline cudaError_t set_words(cudaStream_t stream, void* to, const void* pattern, std::size_t length,
                             std::size_t pitch, std::size_t count, source_line where) {
  using size = std::size_t;
  static auto* const set16 =
      driver_function<cudaError_t(void*, size, std::uint16_t, size, size, cudaStream_t)>(
          "cuMemsetD2D16Async", where);
  static auto* const set32 =
      driver_function<cudaError_t(void*, size, std::uint32_t, size, size, cudaStream_t)>(
          "cuMemsetD2D32Async", where);
  std::uint32_t word = 0;
  std::memcpy(&word, pattern, length);
  const size width = pitch == length ? count : 1;
  const size height = pitch == length ? 1 : count;
  if (length == 1)
    return cudaMemset2DAsync(to, width * pitch, static_cast<int>(word), width, height, stream);
  if (length == 2)
    return set16(to, width * pitch, static_cast<std::uint16_t>(word), width, height, stream);
  return set32(to, width * pitch, word, width, height, stream);
}

#ifdef __CUDACC__
template <element T>
static __global__ void fill_kernel(T* to, std::int64_t count, T value) {
  const std::int64_t step = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step)
    to[i] = value;
}
#endif

inline constexpr unsigned fill_threads = 256;

inline unsigned fill_blocks(index64 count) noexcept {
  constexpr int most = 1 << 20;
  return static_cast<unsigned>(min(ceil_div(count, fill_threads), most).value());
}

// The fill kernel treats elements as plain bytes, because a const member would forbid assignment.
template <std::size_t Size, std::size_t Alignment>
struct alignas(Alignment) raw_element {
  unsigned char bytes[Size];
};

template <element T>
using raw_element_for = raw_element<sizeof(T), alignof(T)>;

// Fills with a value that a single memset cannot write. A file that g++ compiles has no kernels, so
// it enqueues one strided memset for each word of the element. The linker may keep either version,
// and both give the same result.
template <element Raw>
cudaError_t fill_wide(cudaStream_t stream, void* to, std::int64_t count, const void* value,
                      source_line where) {
#ifdef __CUDACC__
  void* arguments[] = {static_cast<void*>(&to), &count, const_cast<void*>(value)};
  return launch_library_kernel(stream, library_kernel<fill_kernel<Raw>>(), fill_blocks(count),
                               fill_threads, arguments, "cudasafe's fill kernel", where);
#else
  constexpr std::size_t word = alignof(Raw) < 4 ? alignof(Raw) : 4;
  cudaError_t status = cudaSuccess;
  for (std::size_t offset = 0; offset < sizeof(Raw) && status == cudaSuccess; offset += word) {
    status =
        set_words(stream, static_cast<char*>(to) + offset, static_cast<const char*>(value) + offset,
                  word, sizeof(Raw), static_cast<std::size_t>(count), where);
  }
  return status;
#endif
}

// A type whose every value a single memset can write.
template <class T>
concept memset_element = alignof(T) == sizeof(T) && sizeof(T) <= 4;

// If `fresh` is not null, this fill is its initialization, and its later uses on every stream are
// ordered after the fill.
template <element T>
void fill_elements(const stream_handle& stream, const endpoint& to, const T& value,
                   source_line where, resource* fresh = nullptr) {
  resource_refs used;
  used.add(to.key, to.write(fresh != nullptr));
  submission work(stream, used, fresh != nullptr ? work_kind::initialization : work_kind::kernel,
                  where);
  if (to.count == 0) return;
  work.declare({operation_kind::fill});
  const std::size_t length = repeat_length(&value, sizeof(T));
  cudaError_t status = cudaSuccess;
  if (length != 0 && length <= alignof(T)) {
    status =
        set_words(work.stream(), to.address, &value, length, length, to.bytes() / length, where);
  } else if constexpr (!memset_element<T>) {
    status = fill_wide<raw_element_for<T>>(work.stream(), to.address, to.count, &value, where);
  }
  require(status, "filling", where, {{"bytes", to.bytes()}});
  if (fresh != nullptr) work.prepares(*fresh);
}

template <class To>
consteval bool require_fill_target() {
  static_assert(gpu_range<To>,
                "cudasafe: fill takes a buffer or a view; use std::fill on the host");
  if constexpr (gpu_range<To>)
    static_assert(require_copyable<flat_element<To>, flat_element<To>>());
  return gpu_range<To>;
}

// Initializes new storage. Under capture, the value is written now, outside the graph, and again at
// each launch of the graph, just as each run of the same code would write it without a graph.
template <element T>
void fill_new_storage(const stream_handle& stream, resource& fresh, const endpoint& to,
                      const T& value, source_line where) {
  if (stream_access(stream, where).capture().active)
    fill_elements(service_stream(*stream.context, where), to, value, where, &fresh);
  fill_elements(stream, to, value, where, &fresh);
}

template <element T>
void fill_new_storage(const stream_handle& stream, const storage& fresh, const T& value,
                      source_line where) {
  if (!fresh.block()) return;
  fresh.keep_views_of(&value, 1, where);
  fill_new_storage(stream, *fresh.block(), endpoint_of(fresh.span<T>(where)), value, where);
}

}  // namespace detail

/// Enqueues a write of `value` to every element of a buffer or view.
///
/// @pre Work on other streams that uses the elements has been ordered with `wait`.
/// @throws usage_error if a view's owner has been destroyed, or the stream's device cannot access
///   the memory.
/// @throws cuda_error if the work cannot be enqueued.
///
/// ```cpp
/// cs::fill(stream, values.subspan(3, 2), 9);
/// ```
template <detail::flat_range To>
void fill(stream_ref stream, To&& to, const std::remove_const_t<detail::flat_element<To>>& value,
          source_line where = {}) {
  if constexpr (detail::require_fill_target<To>()) {
    detail::fill_elements(detail::handle_of(stream), detail::endpoint_at(to, where), value, where);
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI
