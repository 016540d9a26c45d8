// CUB's reduce.
#pragma once

#include <cub/device/device_reduce.cuh>
#include <cudasafe/interop/detail/cub_operands.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Folds `initial` and all of `in` into `result`, a `device_object` or one element, in the result's
/// type. `combine` must be associative and commutative. `result` must not be one of the elements.
template <detail::gpu_range In, detail::gpu_range Out, detail::functor Combine = cuda::std::plus<>>
CUDASAFE_PER_FILE void reduce(stream_ref stream, In&& in, Out&& result,
                              const detail::value_of<Out>& initial = {}, Combine combine = {},
                              source_line where = {}) {
  using from = detail::value_of<In>;
  using to = detail::value_of<Out>;
  static_assert(detail::require_wide_result<from, to>());
  const device_span<const from> values = detail::flat_span(in, where);
  const auto total = detail::output_span(result, where);
  detail::require_length(total.size(), 1, where);
  detail::require_disjoint(detail::endpoint_of(values), detail::endpoint_of(total), where);
  enqueue_with_scratch(
      {stream, where},
      [&](cudaStream_t on, void* scratch, std::size_t& bytes, const from* first, to* out,
          const detail::plain_functor<Combine>& function) {
        return cub::DeviceReduce::Reduce(scratch, bytes, first, out, values.size().value(),
                                         detail::combiner<from, to>(function), initial, on);
      },
      values, total, detail::functor_argument(combine));
}

}  // namespace cudasafe::inline CUDASAFE_ABI
