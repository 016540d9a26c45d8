// Runs any algorithm that follows CUB's two-call convention for temporary storage.
#pragma once

#include <cudasafe/launch/enqueue.hpp>
#include <cudasafe/memory/device_buffer.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class Scratch, class Bytes, class... Parameters, class Function, class... Arguments>
void query_size_and_run(type_list<Scratch, Bytes, Parameters...> /*types*/, const stream_at& at,
                        Function& function, Arguments&... arguments) {
  std::size_t bytes = 0;
  const auto call = [&](cudaStream_t on, void* scratch, Parameters... plain) {
    clear_earlier_error();
    return function(on, scratch, bytes, plain...);
  };
  enqueue(at, call, nullptr, arguments...);
  // Allocate at least one byte, because CUB would treat a null pointer as another size query.
  device_buffer<std::byte> scratch(at.stream, max(bytes, 1), at.where);
  enqueue(at, call, scratch, arguments...);
}

}  // namespace detail

/// Like `enqueue`, for a function that needs temporary storage, as CUB's algorithms do. It calls
/// `function(cudaStream_t, void* scratch, std::size_t& bytes,
/// arguments...)` twice. In the first call `scratch` is null, and the function sets `bytes`. In the
/// second it points to that much device memory.
///
/// @throws cuda_error if the function returns a CUDA error.
/// @throws out_of_memory if the temporary storage cannot be allocated.
///
/// ```cpp
/// cs::enqueue_with_scratch(
///     stream,
///     [](cudaStream_t on, void* scratch, std::size_t& bytes, const int* in, int* out,
///        std::int64_t count) {
///       return cub::DeviceReduce::Max(scratch, bytes, in, out, count, on);
///     },
///     x, largest, x.size());
/// ```
template <std::move_constructible Function, class... Arguments>
void enqueue_with_scratch(detail::stream_at stream, Function function, Arguments&&... arguments) {
  detail::query_size_and_run(
      detail::parameters_of<Function, void*, std::size_t, detail::view_type<Arguments>...>(),
      stream, function, arguments...);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
