// A non-owning multi-dimensional view of device memory.
#pragma once

#include <cudasafe/detail/lifetime/memory_access.hpp>
#include <cudasafe/layout/layouts.hpp>
#include <cudasafe/memory/device_span.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class From, class To>
concept same_rank = From::rank() == To::rank();

// Whether each static extent of `To` is static in `From` too, with the same value.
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

// Extends the access to an array's first element to the whole array.
template <std::size_t Rank>
memory_access repeated(memory_access first, const coords<Rank>& shape,
                       const coords<Rank>& strides) noexcept {
  memory_access::axis axes[Rank + 1] = {};
  for (std::size_t axis = 0; axis != Rank; ++axis) axes[axis] = {strides[axis], shape[axis]};
  first.repeat(axes, Rank);
  return first;
}

}  // namespace detail

/// A non-owning multi-dimensional view of memory that the GPU can access. Coordinates may be of any
/// integer type, because they are converted to the view's index type before they are multiplied by
/// the strides. Only device code can read or write the elements.
///
/// ```cpp
/// __global__ void clear(cs::index_space<2> space, cs::device_mdspan<float, cs::dims<2>> out) {
///   for (const auto [i, j] : cs::grid_stride(space)) out(i, j) = 0;
/// }
/// ```
template <element T, extents_type Extents, layout_type Layout = row_major>
class device_mdspan {
  static constexpr bool size_fits = detail::static_size_fits<Extents>();
  static_assert(
      size_fits,
      "cudasafe: the static extents overflow the index type; use the 64-bit cudasafe::extents");
  static constexpr std::size_t axes = Extents::rank();

 public:
  /// The element type, which is const for a read-only view.
  using element_type = T;
  /// The element type without const.
  using value_type = std::remove_cv_t<T>;
  /// The extents, such as `dims<2>`.
  using extents_type = Extents;
  /// The layout, such as `row_major`.
  using layout_type = Layout;
  /// The mdspan mapping from coordinates to offsets.
  using mapping_type = Layout::template mapping<std::conditional_t<size_fits, Extents, dims<axes>>>;

  /// An empty view. A view whose extents are all static cannot be default-constructed.
  device_mdspan()
    requires(Extents::rank_dynamic() > 0)
  = default;

  /// Converts from another view. The conversion may add const, make static extents dynamic, widen
  /// the offsets to 64 bits, or change to a more general layout.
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

  /// The distance, in elements, between neighbors along `axis`.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 stride(std::size_t axis) const {
    expect_axis(axis);
    return strides()[axis];
  }

  /// The extents of all axes.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr coords<axes> shape() const noexcept {
    return detail::shape_of(mapping().extents());
  }
  /// The strides of all axes, in elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr coords<axes> strides() const noexcept {
    return detail::strides_of(mapping());
  }
  /// The number of elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 size() const noexcept {
    return detail::volume(shape());
  }
  /// Whether the view has no elements.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr bool empty() const noexcept { return size() == 0; }
  /// The mdspan mapping.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr const mapping_type& mapping() const noexcept {
    return inside_.mapping;
  }

  /// The element at `position`. Host code that calls this does not compile.
  ///
  /// @pre Each coordinate is non-negative and less than its extent. Checked builds trap if not.
  CUDASAFE_DEVICE_ACCESS T& operator()(const coords<axes>& position,
                                       detail::check_site site = {}) const {
    const auto offset = offset_at(position, site, std::make_index_sequence<axes>{});
    return detail::watched(inside_.data[offset], offset, site);
  }

  /// The same, with one argument for each axis.
  template <integer... Others>
    requires(sizeof...(Others) + 1 == axes && axes > 1)
  CUDASAFE_DEVICE_ACCESS T& operator()(detail::any_index first, Others... others) const {
    return (*this)(coords<axes>{first.value, detail::unhoisted(others)...}, first.site);
  }

  /// The one element of a view of rank 0.
  CUDASAFE_DEVICE_ACCESS T& operator()(detail::check_site site = {}) const
    requires(axes == 0)
  {
    return detail::watched(*inside_.data, 0, site);
  }

  template <integer... Coordinates>
    requires(sizeof...(Coordinates) != axes)
  CUDASAFE_REFUSE("the number of coordinates is not the view's rank; give one for each axis")
  CUDASAFE_HOST_DEVICE T& operator()(Coordinates...) const;

  CUDASAFE_REFUSE(
      "a multi-dimensional view takes coordinates, as in v(i, j); flat() gives a device_span")
  CUDASAFE_HOST_DEVICE T& operator[](index64) const;

  /// The offset, in elements, of `position` from the first element. The host can call it too.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index64 offset(const coords<axes>& position) const {
    return offset_at(position, detail::nowhere(), std::make_index_sequence<axes>{});
  }

  /// The elements as a `device_span`, in memory order. The layout must be `row_major` or
  /// `column_major`.
  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr device_span<T> flat() const noexcept {
    static_assert(detail::dense_layout<Layout>,
                  "cudasafe: only a row_major or column_major view is one run of elements; copy "
                  "this one into an array");
    return detail::make_span(inside_.data, size(), inside_.key);
  }

  /// A view of the same bytes as elements of type `U`, such as `float4`. Only the last extent
  /// changes. The layout must be `row_major` or `pitched`.
  ///
  /// @pre The data is aligned for `U`, and each row and stride is a whole number of `U`s.
  /// @throws usage_error if that does not hold. In a kernel, checked builds trap instead.
  template <element U>
    requires(axes > 0 && detail::one_of<Layout, row_major, pitched>)
  [[nodiscard]] CUDASAFE_HOST_DEVICE auto as(source_line where = {}) const {
    coords<axes> sizes = shape();
    coords<axes> steps = strides();
    const auto row = detail::make_span(inside_.data, sizes[axes - 1]).template as<U>(where);
    for (std::size_t axis = 0; axis + 1 != axes; ++axis) {
      const index64 bytes = steps[axis] * sizeof(T);
      detail::expect(sizes[axis] <= 1 || bytes % sizeof(U) == 0,
                     "a stride is not a whole number of the new elements", {"bytes", bytes},
                     {"element size", sizeof(U)}, where);
      steps[axis] = bytes / sizeof(U);
    }
    sizes[axes - 1] = row.size();
    // Smaller elements are more numerous, so they may need 64-bit offsets.
    using index =
        std::conditional_t<sizeof(U) < sizeof(T), std::int64_t, typename Extents::index_type>;
    return device_mdspan<detail::with_const_of<T, U>, cuda::std::dextents<index, axes>, Layout>(
        detail::access::inside(row).data, sizes, steps, inside_.key);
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
      [[maybe_unused]] const coords<axes>& position, [[maybe_unused]] detail::check_site site,
      std::index_sequence<Axis...> /*axes*/) const {
    (detail::expect(0 <= position[Axis] && position[Axis] < extent(Axis), "coordinate out of range",
                    {"coordinate", position[Axis]}, {"extent", extent(Axis)}, site),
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
struct argument_traits<device_mdspan<T, Extents, Layout>> : detail::addressable_view {
  template <class Visit>
  static void views(const device_mdspan<T, Extents, Layout>& value, Visit& visit) {
    const auto& inside = detail::access::inside(value);
    visit.refs.add(inside.key, detail::repeated(visit.access_to(inside.data, 1), value.shape(),
                                                value.strides()));
  }
};

/// Any `device_mdspan`.
template <class T>
concept mdspan_view = std::same_as<
    T, device_mdspan<typename T::element_type, typename T::extents_type, typename T::layout_type>>;

}  // namespace cudasafe::inline CUDASAFE_ABI
