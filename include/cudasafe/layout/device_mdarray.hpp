// The owner of a multi-dimensional array in device memory.
#pragma once

#include <cudasafe/layout/detail/array_base.hpp>
#include <cudasafe/memory/fill.hpp>
#include <numeric>

namespace cudasafe::inline CUDASAFE_ABI {

/// Owns a multi-dimensional array in device memory, with the lifetime rules of `device_buffer`.
template <element T, extents_type Extents, layout_type Layout = row_major>
class device_mdarray : public detail::array_base<T, Extents, Layout> {
  using base = detail::array_base<T, Extents, Layout>;
  static_assert(
      !std::is_const_v<T> && !detail::holds_views<T>,
      "cudasafe: an array's elements must be writable, so they cannot be const or hold views");
  static_assert(!std::is_same_v<Layout, strided>,
                "cudasafe: an array is row_major, column_major or pitched; as_mdspan gives a "
                "buffer any strides");
  static constexpr std::size_t axes = Extents::rank();

 public:
  /// Allocates an uninitialized array on the stream's device. `shape` lists all the extents,
  /// including the static ones.
  ///
  /// @throws usage_error if an extent is negative or differs from the static one, or if the size
  ///   overflows the index type.
  /// @throws out_of_memory if the device does not have enough memory.
  ///
  /// ```cpp
  /// cs::device_mdarray<float, cs::dims<2>> matrix(stream, {2, 3});
  /// ```
  device_mdarray(stream_ref stream, const coords<axes>& shape, source_line where = {})
      : base(allocate(stream, shape, where)) {}

  /// Allocates an array, and sets every element to `value`.
  device_mdarray(stream_ref stream, const coords<axes>& shape, const T& value,
                 source_line where = {})
      : device_mdarray(stream, shape, where) {
    detail::fill_new_storage(detail::handle_of(stream), detail::access::inside(*this), value,
                             where);
  }

  /// Allocates an uninitialized array whose extents are all static.
  explicit device_mdarray(stream_ref stream, source_line where = {})
    requires(Extents::rank_dynamic() == 0)
      : device_mdarray(stream, detail::shape_of(Extents{}), where) {}

  CUDASAFE_MOVE_ONLY(device_mdarray);

 private:
  static base::parts allocate(stream_ref stream, const coords<axes>& shape, source_line where) {
    const coords<axes> steps = strides_for(shape, where);
    // The last row is padded too, because a TMA store may write to the padding.
    index64 count = detail::volume(shape);
    if constexpr (std::is_same_v<Layout, pitched> && axes > 1)
      count = count == 0 ? count : shape[0] * steps[0];
    detail::check_extents<Extents>(shape, count, where);
    detail::storage elements = detail::device_storage<T>(detail::handle_of(stream), count, where);
    const device_span<T> all = elements.span<T>(where);
    return {std::move(elements),
            detail::access::make<typename base::view_type>(detail::access::inside(all).data, shape,
                                                           steps, detail::access::inside(all).key)};
  }

  static coords<axes> strides_for(coords<axes> shape, source_line where) {
    detail::byte_count(detail::checked_volume(shape, where), sizeof(T), where);
    if constexpr (std::is_same_v<Layout, pitched> && axes > 1) {
      constexpr std::size_t row_alignment = 128;
      detail::byte_count(shape[axes - 1], sizeof(T), where);
      shape[axes - 1] =
          detail::round_up(shape[axes - 1], row_alignment / std::gcd(row_alignment, sizeof(T)));
      detail::checked_volume(shape, where);
    }
    return detail::dense_strides<
        std::conditional_t<detail::dense_layout<Layout>, Layout, row_major>>(shape);
  }
};

template <element T, extents_type Extents, layout_type Layout>
struct argument_traits<device_mdarray<T, Extents, Layout>> : detail::owner_of_view {};

}  // namespace cudasafe::inline CUDASAFE_ABI
