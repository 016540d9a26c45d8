// Uploads values into new device memory, and downloads them into new host containers.
#pragma once

#include <cudasafe/memory/device_buffer.hpp>
#include <cudasafe/memory/device_jagged.hpp>
#include <cudasafe/memory/device_object.hpp>
#include <initializer_list>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// A range that is uploaded as a device_jagged. Rows of a fixed size, such as std::array, are
// treated as ordinary elements instead.
template <class T>
concept jagged_source = range_of_ranges<T> && !array_class<std::remove_cvref_t<item_of<T>>>;

template <class T>
concept packed_bools = std::same_as<T, std::vector<bool>>;

template <class Source>
auto uploaded_type() {
  if constexpr (jagged_source<const Source>) {
    return std::type_identity<device_jagged<row_value<const Source>>>{};
  } else if constexpr (flat_range<const Source>) {
    return std::type_identity<device_buffer<std::remove_const_t<flat_element<const Source>>>>{};
  } else {
    return std::type_identity<
        std::conditional_t<packed_bools<Source>, device_buffer<bool>, device_object<Source>>>{};
  }
}

template <class Source>
using uploaded = decltype(uploaded_type<Source>())::type;

template <element T>
std::vector<T> download(stream_ref stream, device_span<const T> elements, source_line where) {
  // std::vector<bool> packs its bits, so bools are downloaded as bytes first.
  using stored = std::conditional_t<std::is_same_v<T, bool>, unsigned char, T>;
  std::vector<stored> values(static_cast<std::size_t>(elements.size()));
  copy_bytes(handle_of(stream), endpoint_of(elements), endpoint_at(values, where), where);
  if constexpr (std::is_same_v<T, bool>) {
    return {values.begin(), values.end()};
  } else {
    return values;
  }
}

}  // namespace detail

/// Allocates memory on the stream's device, and uploads `source` to it. A range of ranges becomes a
/// `device_jagged`, another contiguous range a `device_buffer`, and any other value a
/// `device_object`. A `std::array`, or a type with `argument_traits`, is an element and not a
/// range. Uses of the result on other streams are ordered after the upload, and `source` may be
/// destroyed as soon as the call returns.
///
/// @throws usage_error if host data is uploaded while the stream is being captured, or a view in
///   `source` has lost its owner.
/// @throws out_of_memory if the device has too little memory.
///
/// ```cpp
/// auto x = cs::to_device(stream, std::vector<float>(1 << 20, 1.0f));
/// ```
template <class Source>
[[nodiscard]] detail::uploaded<Source> to_device(stream_ref stream, const Source& source,
                                                 source_line where = {}) {
  using result = detail::uploaded<Source>;
  // Checking here keeps the error one instantiation away from the user's line.
  static_assert(detail::require_gpu_safe<typename result::value_type>());
  if constexpr (detail::packed_bools<Source>) {
    const std::vector<detail::deferred<unsigned char, Source>> bytes(source.begin(), source.end());
    return detail::access::make_on_host<result>(detail::upload(stream, bytes, where));
  } else if constexpr (detail::flat_range<const Source> && !detail::jagged_source<const Source>) {
    return detail::access::make_on_host<result>(detail::upload(stream, source, where));
  } else {
    return result(stream, source, where);
  }
}

/// Uploads the listed values.
template <element T>
[[nodiscard]] device_buffer<T> to_device(stream_ref stream, std::initializer_list<T> values,
                                         source_line where = {}) {
  return to_device(stream, std::span<const T>(values.begin(), values.size()), where);
}

/// Returns the elements of a buffer or view as a `std::vector`. It synchronizes the stream, unless
/// `source` is empty.
///
/// @pre Work on other streams that writes the elements has been ordered with `wait`.
/// @throws usage_error if the stream is being captured, or a view's owner has been destroyed.
/// @throws cuda_error if earlier work has faulted.
///
/// ```cpp
/// std::vector<float> result = cs::to_host(stream, y);
/// ```
template <detail::gpu_range Source>
[[nodiscard]] auto to_host(stream_ref stream, const Source& source, source_line where = {}) {
  using value = std::remove_const_t<detail::flat_element<const Source>>;
  return detail::download<value>(stream, detail::flat_span(source, where), where);
}

/// Synchronizes the stream, and returns the object's value.
template <element T>
[[nodiscard]] T to_host(stream_ref stream, const device_object<T>& source, source_line where = {}) {
  detail::raw_element_for<T> bytes{};
  detail::copy_bytes(detail::handle_of(stream), detail::endpoint_at(source, where),
                     {&bytes, 1, sizeof(T), {}, true}, where);
  return detail::from_bytes<T>(bytes);
}

/// Returns the rows as vectors. It synchronizes the stream, unless there are no elements.
template <element T>
[[nodiscard]] std::vector<std::vector<T>> to_host(stream_ref stream, const device_jagged<T>& source,
                                                  source_line where = {}) {
  const std::vector<T> values = to_host(stream, source.values(where), where);
  std::vector<std::vector<T>> rows;
  auto start = values.begin();
  for (index64 number = 0; number < source.size(); ++number) {
    const auto end = start + source.row(number).size().value();
    rows.emplace_back(std::exchange(start, end), end);
  }
  return rows;
}

// The refused overloads have the return types of the real ones. Otherwise the compiler's first
// error would be about the result's type, and not our message.
template <class Source>
  requires(!detail::gpu_range<const Source>)
CUDASAFE_PAGEABLE_CAPTURE detail::uploaded<Source> to_device(const recorder&, const Source&);

template <element T>
CUDASAFE_PAGEABLE_CAPTURE device_buffer<T> to_device(const recorder&, std::initializer_list<T>);

template <class Source>
CUDASAFE_REFUSE(
    "a capture only records work, so there is nothing to read back yet; copy into a pinned_buffer, "
    "and read it after the launch")
decltype(to_host(std::declval<stream_ref>(), std::declval<const Source&>(),
                 source_line{})) to_host(const recorder&, const Source&);

}  // namespace cudasafe::inline CUDASAFE_ABI
