// Converts views to CuTe tensors whose offsets are computed in 64 bits. It needs CUTLASS's headers.
#pragma once

#include <cudasafe/launch/detail/arguments.hpp>
#include <cudasafe/layout/device_mdspan.hpp>
#include <cute/tensor.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class T, class Shape, class Stride>
using gmem_tensor = cute::Tensor<cute::ViewEngine<cute::gmem_ptr<T*>>, cute::Layout<Shape, Stride>>;

// The stride of `axis` if the type fixes it, and otherwise `dynamic`.
template <extents_type Extents, layout_type Layout>
consteval std::size_t static_stride(std::size_t axis) {
  if constexpr (dense_layout<Layout>) {
    std::size_t stride = 1;
    for (std::size_t other = 0; other != Extents::rank(); ++other) {
      if (std::is_same_v<Layout, row_major> ? other <= axis : other >= axis) continue;
      if (Extents::static_extent(other) == dynamic) return dynamic;
      stride *= Extents::static_extent(other);
    }
    return stride;
  } else {
    return std::is_same_v<Layout, pitched> && axis + 1 == Extents::rank() ? 1 : dynamic;
  }
}

// A run-time 64-bit integer if `Value` is `dynamic`, and otherwise a constant of type `Static`.
template <std::size_t Value, std::integral Static>
using cute_number =
    std::conditional_t<Value == dynamic, std::int64_t, cute::C<static_cast<Static>(Value)>>;

// CuTe computes `coordinate * stride` in the type of those two. Its `Int<N>` is an int, so even a
// stride of `_1` wraps once `local_tile` has scaled it by the tile's extent. A 64-bit constant is
// just as static, so copies are still vectorized, but it makes every such product 64-bit.
template <std::size_t Value>
using cute_stride = cute_number<Value, std::int64_t>;

template <element T, extents_type Extents, layout_type Layout,
          class Axes = std::make_index_sequence<Extents::rank()>>
struct cute_tensor_for;

template <element T, extents_type Extents, layout_type Layout, std::size_t... Axis>
struct cute_tensor_for<T, Extents, Layout, std::index_sequence<Axis...>> {
  // Static extents are CuTe's usual `Int<N>`, unless their product would overflow it.
  using extent = std::conditional_t<static_size_fits<typename with_index<int, Extents>::type>(),
                                    int, std::int64_t>;
  using type = gmem_tensor<T, cute::Shape<cute_number<Extents::static_extent(Axis), extent>...>,
                           cute::Stride<cute_stride<static_stride<Extents, Layout>(Axis)>...>>;
};

// CuTe cannot index a layout with no modes.
template <element T, extents_type Extents, layout_type Layout>
struct cute_tensor_for<T, Extents, Layout, std::index_sequence<>> {
  using type = gmem_tensor<T, cute::_1, cute::_0>;
};

// One extent or stride of a CuTe layout: a built-in integer, or a constant such as `Int<N>`.
template <class T>
concept cute_integer = std::integral<T> || (cute::is_integral_v<T> && cute::is_static_v<T>);

template <cute_integer Number>
CUDASAFE_HOST_DEVICE constexpr Number to_cute_integer([[maybe_unused]] index64 value) noexcept {
  if constexpr (std::integral<Number>) {
    return static_cast<Number>(value.value());
  } else {
    return {};
  }
}

// Builds an integer or a flat tuple of them. The values must fit, and match the static ones.
template <class Modes, std::size_t Rank>
CUDASAFE_HOST_DEVICE constexpr Modes to_cute_modes(
    [[maybe_unused]] const coords<Rank>& values) noexcept {
  if constexpr (Rank == 0) {
    return {};
  } else if constexpr (cute_integer<Modes>) {
    return to_cute_integer<Modes>(values[0]);
  } else {
    return [&]<std::size_t... Axis>(std::index_sequence<Axis...>) {
      return Modes(to_cute_integer<cute::tuple_element_t<Axis, Modes>>(values[Axis])...);
    }(std::make_index_sequence<Rank>{});
  }
}

template <class T, class Shape, class Stride, std::size_t Rank>
CUDASAFE_HOST_DEVICE constexpr gmem_tensor<T, Shape, Stride> make_cute_tensor(
    type_list<gmem_tensor<T, Shape, Stride>> /*target*/, std::type_identity_t<T>* data,
    const coords<Rank>& shape, const coords<Rank>& strides) {
  return cute::make_tensor(
      cute::make_gmem_ptr(data),
      cute::make_layout(to_cute_modes<Shape>(shape), to_cute_modes<Stride>(strides)));
}

// What the type of one extent or stride allows.
struct cute_number_rule {
  bool is_static;
  std::int64_t value;  // the static value, or else the greatest one
  bool is_narrow;      // whether CuTe does arithmetic on it in 32 bits

  template <cute_integer Number>
  static constexpr cute_number_rule of() noexcept {
    if constexpr (!std::integral<Number>) {
      return {true, Number::value, sizeof(Number::value) < 8};
    } else if constexpr (sizeof(Number) < 8) {
      return {false, std::numeric_limits<Number>::max(), true};
    } else {
      return {false, std::numeric_limits<std::int64_t>::max(), false};
    }
  }
};

// Checks that a kernel's own tensor type describes the view, and that CuTe's arithmetic in that
// type cannot wrap. Only the narrow extents count towards a 32-bit size, and only the narrow
// strides towards a 32-bit offset.
template <std::size_t Rank>
void check_cute_layout(const cute_number_rule (&extent_rules)[Rank],
                       const cute_number_rule (&stride_rules)[Rank], const coords<Rank>& shape,
                       const coords<Rank>& strides, source_line where) {
  index64 narrow_size = 1;
  index64 narrow_offset = 0;
  for (std::size_t axis = 0; axis != Rank; ++axis) {
    const cute_number_rule& extent = extent_rules[axis];
    const cute_number_rule& stride = stride_rules[axis];
    const bool stride_is_used = shape[axis] > 1 && volume(shape) != 0;
    if (extent.is_static && shape[axis] != extent.value) {
      fail("an extent differs from the static one",
           {{"axis", axis}, {"extent", shape[axis]}, {"static", extent.value}}, where);
    }
    if (stride_is_used && stride.is_static && strides[axis] != stride.value) {
      fail("a stride differs from the CuTe tensor's static one; check the layout",
           {{"axis", axis}, {"stride", strides[axis]}, {"static", stride.value}}, where);
    }
    if (extent.is_narrow) narrow_size *= max(shape[axis], 1);
    if (stride_is_used && stride.is_narrow) narrow_offset += (shape[axis] - 1) * strides[axis];
    if (shape[axis] > extent.value || (stride_is_used && strides[axis] > stride.value) ||
        !fits<int>(narrow_size) || !fits<int>(narrow_offset)) {
      fail("the CuTe tensor's 32-bit size or offsets would wrap; take a cute_tensor or a cute_span",
           {{"axis", axis}, {"extent", shape[axis]}, {"stride", strides[axis]}}, where);
    }
  }
}

// These overloads let a kernel take a CuTe tensor as a parameter. See `foreign_view`.
template <element T, cute_integer Size, cute_integer Stride>
device_span<T> equivalent_view(type_list<gmem_tensor<T, Size, Stride>> /*target*/);

template <element T, cute_integer... Sizes, cute_integer... Strides>
device_mdspan<T, dims<sizeof...(Sizes)>, strided> equivalent_view(
    type_list<gmem_tensor<T, cute::tuple<Sizes...>, cute::tuple<Strides...>>> /*target*/);

template <element T, cute_integer Size, cute_integer Stride>
gmem_tensor<T, Size, Stride> to_foreign_view(type_list<gmem_tensor<T, Size, Stride>> target,
                                             device_span<T> elements, source_line where) {
  const coords<1> shape{elements.size()};
  const coords<1> strides{1};
  check_cute_layout({cute_number_rule::of<Size>()}, {cute_number_rule::of<Stride>()}, shape,
                    strides, where);
  return make_cute_tensor(target, access::inside(elements).data, shape, strides);
}

template <element T, cute_integer... Sizes, cute_integer... Strides>
auto to_foreign_view(
    type_list<gmem_tensor<T, cute::tuple<Sizes...>, cute::tuple<Strides...>>> target,
    const device_mdspan<T, dims<sizeof...(Sizes)>, strided>& array, source_line where) {
  check_cute_layout({cute_number_rule::of<Sizes>()...}, {cute_number_rule::of<Strides>()...},
                    array.shape(), array.strides(), where);
  return make_cute_tensor(target, access::inside(array).data, array.shape(), array.strides());
}

}  // namespace detail

// These let an index64 be a coordinate. It and CuTe's constants both convert to integers, so the
// built-in operators are ambiguous.
#define CUDASAFE_INDEX_WITH_CUTE(op)                                                  \
  template <std::same_as<index64> Index, std::integral auto Value>                    \
  CUDASAFE_HOST_DEVICE constexpr auto operator op(Index a, cute::C<Value>) noexcept { \
    return a op Value;                                                                \
  }                                                                                   \
  template <std::integral auto Value, std::same_as<index64> Index>                    \
  CUDASAFE_HOST_DEVICE constexpr auto operator op(cute::C<Value>, Index b) noexcept { \
    return Value op b;                                                                \
  }
CUDASAFE_INDEX_WITH_CUTE(+)
CUDASAFE_INDEX_WITH_CUTE(-)
CUDASAFE_INDEX_WITH_CUTE(*)
CUDASAFE_INDEX_WITH_CUTE(/)
CUDASAFE_INDEX_WITH_CUTE(%)
CUDASAFE_INDEX_WITH_CUTE(==)
CUDASAFE_INDEX_WITH_CUTE(!=)
CUDASAFE_INDEX_WITH_CUTE(<)
CUDASAFE_INDEX_WITH_CUTE(<=)
CUDASAFE_INDEX_WITH_CUTE(>)
CUDASAFE_INDEX_WITH_CUTE(>=)
#undef CUDASAFE_INDEX_WITH_CUTE

/// The `cute::Tensor` in global memory that matches a `device_span<T>`. Its size is a
/// `std::int64_t`, and its stride a 64-bit static 1. As a kernel parameter, it takes a buffer or a
/// span.
template <element T>
using cute_span = detail::gmem_tensor<T, std::int64_t, detail::cute_stride<1>>;

/// The `cute::Tensor` in global memory that matches a `device_mdspan<T, Extents, Layout>`, with one
/// mode for each axis. Static extents stay static, and so does each stride that they and the layout
/// fix. All strides and all run-time extents are 64-bit, so no offset wraps, whatever the type of
/// the coordinates.
///
/// As a kernel parameter, it takes an array or view of the same rank. The launch throws
/// `usage_error` if an extent or stride differs from a static one.
///
/// ```cpp
/// __global__ void write_tiles(cs::cute_tensor<std::uint8_t, cs::dims<2>> matrix) {
/// ```
template <element T, extents_type Extents, layout_type Layout = row_major>
using cute_tensor = detail::cute_tensor_for<T, Extents, Layout>::type;

/// Converts a span to a CuTe tensor, in device code only. On the host, pass the span to `launch`,
/// which converts it for a kernel parameter of that type. CuTe checks no bounds.
template <element T>
[[nodiscard]] CUDASAFE_DEVICE_ACCESS cute_span<T> to_cute(device_span<T> elements) {
  return detail::make_cute_tensor(detail::type_list<cute_span<T>>{},
                                  detail::access::inside(elements).data, coords<1>{elements.size()},
                                  coords<1>{1});
}

/// The same for a multi-dimensional view. One with 32-bit offsets gives the same type as any other.
///
/// ```cpp
/// const cute::Tensor matrix = cs::to_cute(view);
/// ```
template <element T, extents_type Extents, layout_type Layout>
[[nodiscard]] CUDASAFE_DEVICE_ACCESS cute_tensor<T, Extents, Layout> to_cute(
    const device_mdspan<T, Extents, Layout>& array) {
  return detail::make_cute_tensor(detail::type_list<cute_tensor<T, Extents, Layout>>{},
                                  detail::access::inside(array).data, array.shape(),
                                  array.strides());
}

}  // namespace cudasafe::inline CUDASAFE_ABI
