#pragma once

#include <cudasafe/layout/device_mdspan.hpp>
#include <cudasafe/memory/fill.hpp>
#include <numeric>

namespace cudasafe {

/// Owns a multi-dimensional array in device memory, with the lifetime rules of `device_buffer`.
template <element T, extents_type Extents, layout_type Layout = row_major>
class device_mdarray {
  static_assert(
      !std::is_const_v<T> && !detail::holds_views<T>,
      "cudasafe: an array's elements must be writable, so they cannot be const or hold views");
  static_assert(!std::is_same_v<Layout, strided>,
                "cudasafe: an array is row_major, column_major or pitched; as_mdspan gives a "
                "buffer any strides");
  static constexpr std::size_t axes = Extents::rank();

 public:
  using value_type = T;
  using view_type = device_mdspan<T, Extents, Layout>;
  using const_view_type = device_mdspan<const T, Extents, Layout>;

  /// An uninitialised array on the stream's device. `shape` lists all extents, static ones too.
  device_mdarray(stream_ref stream, const coords<axes>& shape, source_line where = {}) {
    const coords<axes> strides = strides_for(shape, where);
    // The last row keeps its padding, which a TMA store may write.
    index64 count = detail::volume(shape);
    if constexpr (std::is_same_v<Layout, pitched> && axes > 1)
      count = count == 0 ? count : shape[0] * strides[0];
    detail::check_fit<Extents>(shape, count, where);
    inside_ = detail::device_storage<T>(detail::handle_of(stream), count, where);
    const auto elements = inside_.span<T>(where);
    view_ = detail::access::make<view_type>(detail::access::inside(elements).data, shape, strides,
                                            inside_.block().key());
  }

  /// An array with every element set to `value`.
  device_mdarray(stream_ref stream, const coords<axes>& shape, const T& value,
                 source_line where = {})
      : device_mdarray(stream, shape, where) {
    detail::fill_fresh(detail::handle_of(stream), inside_, value, where);
  }

  /// An uninitialised array whose extents are all static.
  explicit device_mdarray(stream_ref stream, source_line where = {})
    requires(Extents::rank_dynamic() == 0)
      : device_mdarray(stream, detail::shape_of(Extents{}), where) {}

  CUDASAFE_MOVE_ONLY(device_mdarray);

  /// The number of axes.
  [[nodiscard]] static constexpr std::size_t rank() noexcept { return axes; }
  /// The number of elements along `axis`.
  [[nodiscard]] index64 extent(std::size_t axis) const { return view_.extent(axis); }
  /// The distance in elements between neighbours along `axis`.
  [[nodiscard]] index64 stride(std::size_t axis) const { return view_.stride(axis); }
  /// All extents.
  [[nodiscard]] coords<axes> shape() const noexcept { return view_.shape(); }
  /// The number of elements, without padding.
  [[nodiscard]] index64 size() const noexcept { return view_.size(); }

  /// A view of the array, for kernels.
  [[nodiscard]] view_type view(source_line where = {}) & { return checked_view(where); }
  /// A read-only view of the array.
  [[nodiscard]] const_view_type view(source_line where = {}) const& { return checked_view(where); }
  CUDASAFE_TEMPORARY_VIEW view_type view() const&&;

  /// Converts to whatever its view converts to.
  template <mdspan_view View>
    requires std::convertible_to<view_type, View>
  operator View() & {
    return view(detail::nowhere());
  }
  /// Converts to whatever its read-only view converts to.
  template <mdspan_view View>
    requires std::convertible_to<const_view_type, View>
  operator View() const& {
    return view(detail::nowhere());
  }
  template <mdspan_view View>
    requires std::convertible_to<view_type, View>
  CUDASAFE_TEMPORARY_VIEW operator View() const&&;

  template <integer... Coordinates>
  CUDASAFE_HOST_ACCESS T& operator()(Coordinates...) const;
  CUDASAFE_HOST_ACCESS T& operator[](index64) const;

 private:
  friend detail::access;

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

  [[nodiscard]] const view_type& checked_view(source_line where) const {
    inside_.require_not_moved_from(where);
    return view_;
  }

  detail::storage inside_;
  view_type view_;
};

template <element T, extents_type Extents, layout_type Layout>
struct argument_traits<device_mdarray<T, Extents, Layout>> : detail::owner_of_view {};

}  // namespace cudasafe
