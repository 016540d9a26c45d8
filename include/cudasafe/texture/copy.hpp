// The overloads of `copy` and `to_host` for CUDA arrays.
#pragma once

#include <cudasafe/layout/copy.hpp>
#include <cudasafe/texture/detail/texel_copy.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// Returns the distance between rows, or 0 unless they are dense and evenly spaced.
template <std::size_t Rank>
index64 row_pitch(const coords<Rank>& shape, const coords<Rank>& strides) noexcept {
  if (shape[Rank - 1] > 1 && strides[Rank - 1] != 1) return 0;
  index64 pitch = 0;
  index64 rows = 1;
  for (std::size_t axis = Rank - 1; axis-- > 0; rows *= shape[axis]) {
    if (shape[axis] == 1) continue;
    if (rows == 1) pitch = strides[axis];
    if (pitch < shape[Rank - 1] || strides[axis] != pitch * rows) return 0;
  }
  return max(pitch, shape[Rank - 1]);
}

template <element T, tex::geometry Geometry, std::size_t Rank>
void copy_with_array(stream_ref stream, const tex::array_view<T, Geometry>& array,
                     const strided_end<Rank>& other, bool into_array, source_line where) {
  using value = std::remove_const_t<T>;
  const coords<Rank> shape = array.shape();
  const index64 pitch = row_pitch(shape, other.strides) * sizeof(T);
  if (pitch == 0 || pitch > INT32_MAX) {
    const device_buffer<value> staging(stream, volume(shape), where);
    const strided_end<Rank> dense = strided_end_at(staging, shape, where);
    const strided_copy<value, Rank> rearrange(stream, shape, where);
    if (into_array) rearrange(other, dense);
    copy_with_array(stream, array, dense, into_array, where);
    if (!into_array) rearrange(dense, other);
    return;
  }
  const cudaExtent size = copied_extent(array);
  const access_mode on_array = into_array ? access_mode::write : access_mode::read;
  const access_mode on_other = into_array ? access_mode::read : access_mode::write;
  const array_copy_end texels = array_end(access::inside(array), on_array);
  const array_copy_end linear{
      .linear = {other.address, static_cast<std::size_t>(pitch), size.width, size.height},
      .key = other.key,
      .touched =
          repeated(memory_access::to(other.address, sizeof(T), on_other), shape, other.strides),
      .foreign_host = other.foreign_host};
  copy_texels(stream, into_array ? linear : texels, into_array ? texels : linear, size, where);
}

template <class From, class To>
concept array_copy = (texture_array<From> && (texture_array<To> || copy_end<To>)) ||
                     (copy_end<From> && texture_array<To>);

}  // namespace detail

/// Copies a whole array, or one level of a mipmap, to or from another of the same geometry and
/// size. One end may instead be anything that the other overloads take: a view of the array's
/// `shape()`, or a flat range in row-major order. When the call returns, it has finished with any
/// host memory that cudasafe does not own.
///
/// @throws usage_error if the shapes differ, if an array is on another device than the stream, or
///   if pageable host memory is used under capture.
template <class From, class To>
  requires detail::array_copy<From, To>
void copy(stream_ref stream, From&& from, To&& to, source_line where = {}) {
  if constexpr (detail::texture_array<From> && detail::texture_array<To>) {
    detail::copy_between_arrays(stream, detail::view_of(from, where), detail::view_of(to, where),
                                where);
  } else if constexpr (detail::texture_array<To>) {
    const auto array = detail::view_of(to, where);
    static_assert(detail::require_copyable<detail::end_element<From>,
                                           typename decltype(array)::element_type>());
    detail::copy_with_array(stream, array, detail::strided_end_at(from, array.shape(), where), true,
                            where);
  } else {
    const auto array = detail::view_of(from, where);
    static_assert(detail::require_copyable<typename decltype(array)::element_type,
                                           detail::end_element<To>>());
    detail::copy_with_array(stream, array, detail::strided_end_at(to, array.shape(), where), false,
                            where);
  }
}

/// Synchronizes the stream, and returns an array's texels as a vector, in row-major order.
///
/// @throws usage_error if the stream is capturing.
template <detail::texture_array Source>
[[nodiscard]] auto to_host(stream_ref stream, const Source& source, source_line where = {}) {
  const auto array = detail::view_of(source, where);
  std::vector<typename decltype(array)::value_type> texels(
      static_cast<std::size_t>(detail::volume(array.shape())));
  copy(stream, array, texels, where);
  return texels;
}

}  // namespace cudasafe::inline CUDASAFE_ABI
