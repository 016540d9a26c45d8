// Stable in-place sorts, with `cub::DeviceRadixSort` and `cub::DeviceMergeSort`.
#pragma once

#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cudasafe/interop/detail/cub_operands.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// Views the keys as a built-in type that CUB's radix sort supports.
template <gpu_range Keys>
auto radix_keys(Keys& keys, source_line where) {
  using key = builtin_number<value_of<Keys>>;
  constexpr bool ordered = std::is_arithmetic_v<key> || one_of<key, __half, __nv_bfloat16>;
  static_assert(ordered, "cudasafe: only built-in numbers have a default order; pass a comparison");
  // For an unsupported type, use `char`, so that CUB adds no errors after the one above.
  return output_span(keys, where).template as<std::conditional_t<ordered, key, char>>(where);
}

// A radix sort alternates between two buffers, so the result may be in the temporary one.
template <element T>
cudaError_t copy_back_if_swapped(cub::DoubleBuffer<T>& buffers, index64 count, cudaStream_t on) {
  if (buffers.selector == 0) return cudaSuccess;
  return cudaMemcpyAsync(buffers.Alternate(), buffers.Current(), count * sizeof(T),
                         cudaMemcpyDefault, on);
}

template <element Key, element Value>
void require_pairs(device_span<Key> keys, device_span<Value> values, source_line where) {
  require_length(values.size(), keys.size(), where);
  require_disjoint(endpoint_of(keys), endpoint_of(values), where);
}

template <class T>
concept comparison = functor<T> && !std::same_as<T, source_line>;

}  // namespace detail

/// Sorts numbers in ascending order, in place, with a radix sort.
///
/// @throws out_of_memory if the temporary storage, which includes a second copy of the keys, cannot
///   be allocated.
///
/// ```cpp
/// cs::sort(stream, warm);
/// ```
template <detail::gpu_range Keys>
CUDASAFE_PER_FILE void sort(stream_ref stream, Keys&& keys, source_line where = {}) {
  const auto all = detail::radix_keys(keys, where);
  using key = decltype(all)::element_type;
  device_buffer<key> alternate(stream, all.size(), where);
  enqueue_with_scratch(
      {stream, where},
      [&](cudaStream_t on, void* scratch, std::size_t& bytes, key* first, key* other) {
        cub::DoubleBuffer<key> both(first, other);
        check(cub::DeviceRadixSort::SortKeys(scratch, bytes, both, all.size().value(), 0,
                                             8 * sizeof(key), on),
              where);
        return detail::copy_back_if_swapped(both, all.size(), on);
      },
      all, alternate);
}

/// Sorts elements of any type in place, with a stable merge sort.
///
/// @pre `before` is a strict weak ordering, like the comparison of `std::sort`.
template <detail::gpu_range Keys, detail::comparison Before>
CUDASAFE_PER_FILE void sort(stream_ref stream, Keys&& keys, Before before, source_line where = {}) {
  using key = detail::value_of<Keys>;
  const auto all = detail::output_span(keys, where);
  enqueue_with_scratch(
      {stream, where},
      [&](cudaStream_t on, void* scratch, std::size_t& bytes, key* first,
          const detail::plain_functor<Before>& function) {
        return cub::DeviceMergeSort::StableSortKeys(
            scratch, bytes, first, all.size().value(),
            detail::typed_functor<bool, key, detail::plain_functor<Before>>{function}, on);
      },
      all, before);
}

/// Sorts numeric keys in ascending order, and reorders `values` to match. The sort is stable.
///
/// @throws usage_error if `keys` and `values` differ in length, or overlap.
///
/// ```cpp
/// cs::sort_by_key(stream, device_keys, moved);
/// ```
template <detail::gpu_range Keys, detail::gpu_range Values>
CUDASAFE_PER_FILE void sort_by_key(stream_ref stream, Keys&& keys, Values&& values,
                                   source_line where = {}) {
  const auto all_keys = detail::radix_keys(keys, where);
  using key = decltype(all_keys)::element_type;
  using value = detail::value_of<Values>;
  const auto all_values = detail::output_span(values, where);
  detail::require_pairs(all_keys, all_values, where);
  const index64 count = all_keys.size();
  device_buffer<key> alternate_keys(stream, count, where);
  device_buffer<value> alternate_values(stream, count, where);
  enqueue_with_scratch(
      {stream, where},
      [&](cudaStream_t on, void* scratch, std::size_t& bytes, key* first_key, key* other_keys,
          value* first_value, value* other_values) {
        cub::DoubleBuffer<key> both_keys(first_key, other_keys);
        cub::DoubleBuffer<value> both_values(first_value, other_values);
        check(cub::DeviceRadixSort::SortPairs(scratch, bytes, both_keys, both_values, count.value(),
                                              0, 8 * sizeof(key), on),
              where);
        check(detail::copy_back_if_swapped(both_keys, count, on), where);
        return detail::copy_back_if_swapped(both_values, count, on);
      },
      all_keys, alternate_keys, all_values, alternate_values);
}

/// The same for keys of any type, which are compared with `before`.
template <detail::gpu_range Keys, detail::gpu_range Values, detail::comparison Before>
CUDASAFE_PER_FILE void sort_by_key(stream_ref stream, Keys&& keys, Values&& values, Before before,
                                   source_line where = {}) {
  using key = detail::value_of<Keys>;
  const auto all_keys = detail::output_span(keys, where);
  const auto all_values = detail::output_span(values, where);
  detail::require_pairs(all_keys, all_values, where);
  enqueue_with_scratch(
      {stream, where},
      [&](cudaStream_t on, void* scratch, std::size_t& bytes, key* first_key,
          detail::value_of<Values>* first_value, const detail::plain_functor<Before>& function) {
        return cub::DeviceMergeSort::StableSortPairs(
            scratch, bytes, first_key, first_value, all_keys.size().value(),
            detail::typed_functor<bool, key, detail::plain_functor<Before>>{function}, on);
      },
      all_keys, all_values, before);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
