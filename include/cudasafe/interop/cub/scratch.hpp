// Two calls with scratch memory between them, as CUB's algorithms take.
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
  // Null would ask for the size again.
  device_buffer<std::byte> scratch(at.stream, max(bytes, 1), at.where);
  enqueue(at, call, scratch, arguments...);
}

}  // namespace detail

/// `enqueue` for a function that needs scratch memory, as all of CUB's do. It calls
/// `function(cudaStream_t, void* scratch, std::size_t& bytes, arguments...)` twice: with null, for
/// the function to set `bytes`, and then with that much memory.
template <std::move_constructible Function, class... Arguments>
void enqueue_with_scratch(detail::stream_at stream, Function function, Arguments&&... arguments) {
  detail::query_size_and_run(
      detail::parameters_of<Function, void*, std::size_t, detail::view_type<Arguments>...>(),
      stream, function, arguments...);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
