// Device-wide prefix scans, with `cub::DeviceScan`.
#pragma once

#include <cub/device/device_scan.cuh>
#include <cudasafe/interop/detail/cub_operands.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

namespace detail {

// The checks and argument handling that both scans share. `run` makes the CUB call.
template <gpu_range In, gpu_range Out, functor Combine, std::copy_constructible Run>
CUDASAFE_PER_FILE void scan(const stream_at& at, In& in, Out& out, const Combine& combine,
                            Run run) {
  using from = value_of<In>;
  using to = value_of<Out>;
  static_assert(require_wide_result<from, to>());
  const device_span<const from> values = flat_span(in, at.where);
  const auto results = output_span(out, at.where);
  require_length(results.size(), values.size(), at.where);
  const bool in_place =
      sizeof(from) == sizeof(to) && endpoint_of(values).address == endpoint_of(results).address;
  if (!in_place) require_disjoint(endpoint_of(values), endpoint_of(results), at.where);
  enqueue_with_scratch(
      at,
      [&](cudaStream_t on, void* scratch, std::size_t& bytes, const from* first, to* target,
          const plain_functor<Combine>& function) {
        return run(scratch, bytes, operands_for<to>(first), target, combiner<from, to>(function),
                   values.size().value(), on);
      },
      values, results, combine);
}

}  // namespace detail

/// Computes an inclusive prefix scan, which is a prefix sum by default: `out[i]` combines `in[0]`
/// through `in[i]`. It accumulates in the element type of `out`.
///
/// @pre `combine` is associative. `out` either is `in` or does not overlap it.
/// @throws usage_error if the lengths differ, or if the ranges partly overlap.
///
/// ```cpp
/// cs::inclusive_scan(stream, in, out);
/// ```
template <detail::gpu_range In, detail::gpu_range Out, detail::functor Combine = cuda::std::plus<>>
CUDASAFE_PER_FILE void inclusive_scan(stream_ref stream, In&& in, Out&& out, Combine combine = {},
                                      source_line where = {}) {
  detail::scan({stream, where}, in, out, combine,
               [](auto&&... arguments) { return cub::DeviceScan::InclusiveScan(arguments...); });
}

/// Computes an exclusive prefix scan: `out[i]` combines `initial` and the elements before `in[i]`.
/// It has the same rules as `inclusive_scan`.
///
/// ```cpp
/// cs::exclusive_scan(stream, out, out, 3);
/// ```
template <detail::gpu_range In, detail::gpu_range Out, detail::functor Combine = cuda::std::plus<>>
CUDASAFE_PER_FILE void exclusive_scan(stream_ref stream, In&& in, Out&& out,
                                      const detail::value_of<Out>& initial = {},
                                      Combine combine = {}, source_line where = {}) {
  detail::scan({stream, where}, in, out, combine,
               [&](void* scratch, std::size_t& bytes, auto first, auto target, auto function,
                   std::int64_t count, cudaStream_t on) {
                 return cub::DeviceScan::ExclusiveScan(scratch, bytes, first, target, function,
                                                       initial, count, on);
               });
}

}  // namespace cudasafe::inline CUDASAFE_ABI
