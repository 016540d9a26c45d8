// Device-wide reduction, with `cub::DeviceReduce`.
#pragma once

#include <cub/device/device_reduce.cuh>
#include <cudasafe/interop/detail/cub_operands.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Reduces `initial` and the elements of `in` with `combine`, which is a sum by default. `result`
/// is a `device_object` or a span of one element, and its type is the accumulator's type.
///
/// @pre `combine` is associative and commutative.
/// @throws usage_error if `result` is not exactly one element, or if it overlaps `in`.
///
/// ```cpp
/// cs::device_object<std::int64_t> sum(stream, 0);
/// cs::reduce(stream, warm, sum);
/// ```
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
        return cub::DeviceReduce::Reduce(scratch, bytes, detail::operands_for<to>(first), out,
                                         values.size().value(),
                                         detail::combiner<from, to>(function), initial, on);
      },
      values, total, combine);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
