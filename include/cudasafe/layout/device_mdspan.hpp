#pragma once

#include <cudasafe/layout/layouts.hpp>
#include <cudasafe/memory/device_span.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class From, class To>
concept same_rank = From::rank() == To::rank();

// Every static extent of `To` is one of `From`'s too.
template <extents_type From, extents_type To>
consteval bool keeps_static_extents() {
  for (std::size_t axis = 0; axis != To::rank(); ++axis) {
    if (To::static_extent(axis) != dynamic && To::static_extent(axis) != From::static_extent(axis))
      return false;
  }
  return true;
}

template <class From, class To>
concept extents_convert = same_rank<From, To> && keeps_static_extents<From, To>();

template <class From, class To>
concept index_widens = greatest<typename From::index_type> <= greatest<typename To::index_type> ||
                       sizeof(typename To::index_type) == 8;

}  // namespace detail

/// A multi-dimensional view of elements that the GPU can reach. Coordinates may be of any integer
/// type: they are widened before they are multiplied. Only kernels can read or write through it.
template <element T, extents_type Extents, layout_type Layout = row_major>
class device_mdspan {
  static constexpr bool size_fits = detail::static_size_fits<Extents>();
  static_assert(
      size_fits,
      "cudasafe: the static extents overflow the index type; use the 64-bit cudasafe::extents");
  static constexpr std::size_t axes = Extents::rank();

 public:
  using element_type = T;
  using value_type = std::remove_cv_t<T>;
  using extents_type = Extents;
  using layout_type = Layout;
  /// The mdspan mapping from coordinates to offsets.
  using mapping_type = Layout::template mapping<std::conditional_t<size_fits, Extents, dims<axes>>>;

  /// A view of nothing, which static extents cannot describe.
  device_mdspan()
    requires(Extents::rank_dynamic() > 0)
  = default;

  /// Adds const, forgets static extents, widens offsets, or moves to a more general layout.
  template <detail::viewable_as<T> U, detail::extents_convert<Extents> OtherExtents,
            detail::layout_converts<Layout, axes> OtherLayout>
    requires detail::index_widens<OtherExtents, Extents>
  CUDASAFE_HOST_DEVICE constexpr device_mdspan(
      const device_mdspan<U, OtherExtents, OtherLayout>& other) noexcept
      : device_mdspan(other.inside_.data, other.shape(), other.strides(), other.inside_.key) {}

  template <detail::viewable_as<T> U, detail::extents_convert<Extents> OtherExtents,
            class OtherLayout>
    requires(!detail::index_widens<OtherExtents, Extents>)
  CUDASAFE_REFUSE("32-bit offsets could overflow; narrow_view(v) checks that they do not")
  CUDASAFE_HOST_DEVICE device_mdspan(const device_mdspan<U, OtherExtents, OtherLayout>&);

  /// The number of axes.
  [[nodiscard]] CUDASAFE_HOST_DEVICE static constexpr std::size_t rank() noexcept { return axes; }

  /// The number of elements along `axis`.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 extent(std::size_t axis) const {
    expect_axis(axis);
    return mapping().extents().extent(axis);
  }

  /// The distance in elements between neighbours along `axis`.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 stride(std::size_t axis) const {
    expect_axis(axis);
    return strides()[axis];
  }

  /// All extents.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr coords<axes> shape() const noexcept {
    return detail::shape_of(mapping().extents());
  }
  /// All strides.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr coords<axes> strides() const noexcept {
    return detail::strides_of(mapping());
  }
  /// The number of elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 size() const noexcept {
    return detail::volume(shape());
  }
  /// Whether there are none.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr bool empty() const noexcept { return size() == 0; }
  /// The mdspan mapping.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr const mapping_type& mapping() const noexcept {
    return inside_.mapping;
  }

  /// The element at `position`. Kernels only.
  CUDASAFE_DEVICE_ACCESS T& operator()(const coords<axes>& position) const {
    return inside_.data[offset_at(position, std::make_index_sequence<axes>{})];
  }

  /// The element at these coordinates. Kernels only.
  template <integer... Coordinates>
    requires(sizeof...(Coordinates) == axes)
  CUDASAFE_DEVICE_ACCESS T& operator()(Coordinates... position) const {
    return (*this)(coords<axes>{position...});
  }

  template <integer... Coordinates>
    requires(sizeof...(Coordinates) != axes)
  CUDASAFE_REFUSE("the number of coordinates is not the view's rank; give one for each axis")
  CUDASAFE_HOST_DEVICE T& operator()(Coordinates...) const;

  CUDASAFE_REFUSE(
      "a multi-dimensional view takes coordinates, as in v(i, j); flat() gives a device_span")
  CUDASAFE_HOST_DEVICE T& operator[](index64) const;

  /// How far from the first element the one at `position` lies.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 offset(const coords<axes>& position) const {
    return offset_at(position, std::make_index_sequence<axes>{});
  }

  /// The elements in memory order, for a dense layout.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span<T> flat() const noexcept {
    static_assert(detail::dense_layout<Layout>,
                  "cudasafe: only a row_major or column_major view is one run of elements; copy "
                  "this one into an array");
    return detail::make_span(inside_.data, size(), inside_.key);
  }

 private:
  friend struct detail::access;
  template <element, cudasafe::extents_type, cudasafe::layout_type>
  friend class device_mdspan;

  CUDASAFE_HOST_DEVICE constexpr device_mdspan(T* data, const coords<axes>& sizes,
                                               const coords<axes>& steps,
                                               detail::token key) noexcept
      : inside_{data,
                detail::make_mapping<Layout, typename mapping_type::extents_type>(sizes, steps),
                key} {}

  CUDASAFE_HOST_DEVICE static constexpr void expect_axis(std::size_t axis) {
    detail::expect(index64{axis} >= 0 && index64{axis} < axes, "there is no such axis",
                   {"axis", axis}, {"rank", axes});
  }

  template <std::size_t... Axis>
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr auto offset_at(
      [[maybe_unused]] const coords<axes>& position, std::index_sequence<Axis...> /*axes*/) const {
    (detail::expect(0 <= position[Axis] && position[Axis] < extent(Axis), "coordinate out of range",
                    {"coordinate", position[Axis]}, {"extent", extent(Axis)}),
     ...);
    return mapping()(static_cast<Extents::index_type>(position[Axis].value())...);
  }

  struct {
    T* data = nullptr;
    mapping_type mapping;
    detail::token key;
  } inside_;
};

template <element T, extents_type Extents, layout_type Layout>
struct argument_traits<device_mdspan<T, Extents, Layout>> : detail::addressable_view {};

/// Any `device_mdspan`.
template <class T>
concept mdspan_view = std::same_as<
    T, device_mdspan<typename T::element_type, typename T::extents_type, typename T::layout_type>>;

}  // namespace cudasafe::inline CUDASAFE_ABI
