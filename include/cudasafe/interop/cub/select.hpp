// Device-wide stream compaction, with `cub::DeviceSelect`.
#pragma once

#include <cub/device/device_select.cuh>
#include <cudasafe/interop/detail/cub_operands.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Copies the elements of `in` for which `keep` returns true to the front of `out`, in their
/// original order. Writes the number of them to `count`.
///
/// @pre `out` is as long as `in`. `count` is not null. None of the three overlaps another.
/// @throws usage_error if that does not hold.
///
/// ```cpp
/// cs::device_buffer<int> chosen(stream, readings.size());
/// cs::device_object<cs::index64> count(stream, 0);
/// cs::select_if(stream, readings, chosen, count, above{500'000});
/// ```
template <detail::gpu_range In, detail::gpu_range Out, detail::functor Predicate>
CUDASAFE_PER_FILE void select_if(stream_ref stream, In&& in, Out&& out, device_ptr<index64> count,
                                 Predicate keep, source_line where = {}) {
  using value = detail::value_of<In>;
  using predicate = detail::plain_functor<Predicate>;
  const device_span<const value> values = detail::flat_span(in, where);
  const auto chosen = detail::output_span(out, where);
  detail::require_length(chosen.size(), values.size(), where);
  detail::require_disjoint(detail::endpoint_of(values), detail::endpoint_of(chosen), where);
  detail::expect(static_cast<bool>(count), "the place for the count is null", {}, {}, where);
  const detail::endpoint total =
      detail::endpoint_of(detail::make_span(detail::access::inside(count).data, 1));
  detail::require_disjoint(detail::endpoint_of(values), total, where);
  detail::require_disjoint(detail::endpoint_of(chosen), total, where);
  enqueue_with_scratch(
      {stream, where},
      [&](cudaStream_t on, void* scratch, std::size_t& bytes, const value* first, value* target,
          index64* kept, const predicate& function) {
        return cub::DeviceSelect::If(scratch, bytes, first, target, kept, values.size().value(),
                                     detail::typed_functor<bool, value, predicate>{function}, on);
      },
      values, chosen, count, keep);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
