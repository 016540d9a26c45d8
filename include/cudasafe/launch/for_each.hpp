// Runs a lambda or functor on the GPU for each index, with no kernel or config to write.
#pragma once

#include <cudasafe/core/grid_indices.hpp>
#include <cudasafe/launch/launch.hpp>

#if CUDASAFE_SANITIZE
#include <cudasafe/launch/detail/body_access.hpp>
#endif

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class Body, class... Views>
static __global__ void for_each_kernel(index64 count, Body body, Views... views) {
  for (const index64 i : grid_stride(count)) body(i, views...);
}

// The kernel's parameter type for an argument, which unwraps the result of unsafe::trust.
template <class View>
struct passed_as {
  using type = View;
};
template <class T>
struct passed_as<trusted<T>> {
  using type = T;
};

}  // namespace detail

/// Launches a kernel that calls `body(i, arguments...)` for each `index64` from 0 to `count - 1`.
/// The body is a functor, or a `__device__` lambda that captures at most numbers of up to 4 bytes.
/// It receives owners as their views. It and the arguments are checked and kept alive as in
/// `launch`.
///
/// @throws usage_error if `count` is negative, or for an argument that `launch` would refuse.
/// @throws cuda_error if the kernel cannot be launched.
///
/// ```cpp
/// cs::for_each(
///     stream, x.size(), [] __device__(cs::index64 i, cs::device_span<float> out) { out[i] = 0; },
///     x);
/// ```
template <detail::functor Body, class... Arguments>
CUDASAFE_PER_FILE void for_each(detail::stream_at stream, index64 count, const Body& body,
                                Arguments&&... arguments) {
  const index64 needed = detail::blocks_to_cover(count, detail::default_threads, stream.where);
  using plain_body = detail::passed_as<Body>::type;
  const config shape{blocks{min(needed, detail::max_blocks_x)}, threads{detail::default_threads}};
  const auto start = [&](const detail::kernel_call& call) {
    const detail::stream_handle& handle = detail::handle_of(stream.stream);
#if CUDASAFE_SANITIZE
    const detail::context_guard guard(detail::context_of(handle, call.where), call.where);
    detail::limit_to_body_accesses<plain_body>(std::index_sequence_for<Arguments...>{}, call,
                                               arguments...);
#endif
    detail::launch_on{handle}(call);
  };
  detail::with_kernel_call(
      shape,
      detail::for_each_kernel<plain_body,
                              typename detail::passed_as<detail::view_type<Arguments>>::type...>,
      stream.where, start, count, body, arguments...);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
