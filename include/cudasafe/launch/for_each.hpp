#pragma once

#include <cudasafe/core/grid_indices.hpp>
#include <cudasafe/launch/launch.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class Body, class... Views>
static __global__ void for_each_kernel(index64 count, Body body, Views... views) {
#ifdef __CUDA_ARCH__
  // Only here is a lambda its real type: the host sees nvcc's stand-in for it.
  static_assert(
      std::is_empty_v<Body>,
      "cudasafe: captures cannot be checked or kept alive; pass them to for_each as arguments");
#endif
  for (const index64 i : grid_stride(count)) body(i, views...);
}

template <class View>
struct passed_as {
  using type = View;
};
template <class T>
struct passed_as<trusted<T>> {
  using type = T;
};

}  // namespace detail

/// Calls `body(i, arguments...)` on the GPU for each `index64` below `count`. The body is a
/// `__device__` lambda or a functor, with no state; arguments are checked as a launch's are.
template <std::copy_constructible Body, class... Arguments>
CUDASAFE_PER_FILE void for_each(detail::stream_at stream, index64 count, Body body,
                                Arguments&&... arguments) {
  const index64 needed = detail::blocks_to_cover(count, detail::default_threads, stream.where);
  launch(stream, {blocks{min(needed, detail::max_blocks_x)}, threads{detail::default_threads}},
         detail::for_each_kernel<Body,
                                 typename detail::passed_as<detail::view_type<Arguments>>::type...>,
         count, detail::trusted<Body>{body, {}}, arguments...);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
