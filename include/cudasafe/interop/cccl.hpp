// Conversions to and from libcu++'s span and mdspan, and its value types as kernel arguments.
#pragma once

#include <cuda/atomic>
#include <cuda/std/chrono>
#include <cuda/std/optional>
#include <cuda/std/span>
#include <cuda/std/tuple>
#include <cuda/std/utility>
#include <cudasafe/launch/detail/arguments.hpp>
#include <cudasafe/layout/detail/foreign_array.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class T>
concept cccl_layout = dense_layout<T> || std::same_as<T, cuda::std::layout_stride>;

template <cccl_layout Layout>
using layout_from_cccl = std::conditional_t<dense_layout<Layout>, Layout, strided>;

template <layout_type Layout>
using layout_to_cccl = std::conditional_t<dense_layout<Layout>, Layout, cuda::std::layout_stride>;

// These overloads let a kernel take libcu++'s span and mdspan as parameters. See `foreign_view`.
template <element T>
device_span<T> equivalent_view(type_list<cuda::std::span<T>> /*target*/);

template <element T, extents_type Extents, cccl_layout Layout>
device_mdspan<T, Extents, layout_from_cccl<Layout>> equivalent_view(
    type_list<cuda::std::mdspan<T, Extents, Layout>> /*target*/);

template <element T>
CUDASAFE_HOST_DEVICE cuda::std::span<T> to_foreign_view(type_list<cuda::std::span<T>> /*target*/,
                                                        device_span<T> elements,
                                                        source_line /*where*/) {
  return {access::inside(elements).data, static_cast<std::size_t>(elements.size().value())};
}

template <element T, extents_type Extents, cccl_layout Layout>
CUDASAFE_HOST_DEVICE cuda::std::mdspan<T, Extents, Layout> to_foreign_view(
    type_list<cuda::std::mdspan<T, Extents, Layout>> /*target*/,
    const device_mdspan<T, Extents, layout_from_cccl<Layout>>& array,
    [[maybe_unused]] source_line where) {
  if constexpr (dense_layout<Layout>) {
    return {access::inside(array).data, array.mapping()};
  } else {
    cuda::std::array<typename Extents::index_type, Extents::rank()> strides{};
    for (std::size_t axis = 0; axis != Extents::rank(); ++axis) {
      expect(array.stride(axis) > 0 || array.extent(axis) == 1 || array.empty(),
             "layout_stride cannot describe a broadcast; take a device_mdspan", {"axis", axis},
             {"stride", array.stride(axis)}, where);
      strides[axis] = static_cast<Extents::index_type>(max(array.stride(axis), 1).value());
    }
    using mapping = cuda::std::mdspan<T, Extents, Layout>::mapping_type;
    return {access::inside(array).data, mapping(array.mapping().extents(), strides)};
  }
}

template <class... Members>
concept gpu_safe = ((inspect<Members>().problem == flaw::none) && ...);

// The argument traits of a tuple or pair, which is a safe argument if all its members are.
template <class... Members>
struct tuple_traits {
  template <class Tuple, class Visit>
    requires(holds_views<Members> || ...)
  static void views(const Tuple& value, Visit& visit) {
    cuda::std::apply(visit, value);
  }
};

}  // namespace detail

template <class... Members>
  requires detail::gpu_safe<Members...>
struct argument_traits<cuda::std::tuple<Members...>> : detail::tuple_traits<Members...> {};

template <detail::gpu_safe First, detail::gpu_safe Second>
struct argument_traits<cuda::std::pair<First, Second>> : detail::tuple_traits<First, Second> {};

template <detail::gpu_safe T>
struct argument_traits<cuda::std::optional<T>> {
  template <class Visit>
    requires detail::holds_views<T>
  static void views(const cuda::std::optional<T>& value, Visit& visit) {
    if (value) visit(*value);
  }
};

template <detail::number Count, class Period>
struct argument_traits<cuda::std::chrono::duration<Count, Period>> {};

template <detail::gpu_safe T, cuda::thread_scope Scope>
  requires(!detail::holds_views<T>)
struct argument_traits<cuda::atomic<T, Scope>> : detail::synchronizing_element {};

template <detail::gpu_safe T>
  requires(!detail::holds_views<T>)
struct argument_traits<cuda::std::atomic<T>> : detail::synchronizing_element {};

/// Returns a non-owning view of a libcu++ span.
///
/// @pre You keep the memory alive until all work that uses the view has finished.
/// @throws usage_error if the span is not in device or managed memory.
template <element T, std::size_t Extent>
[[nodiscard]] device_span<detail::viewed_element<T>> borrow(cuda::std::span<T, Extent> elements,
                                                            source_line where = {}) {
  return borrow(elements.data(), elements.size(), where);
}

/// The same for an mdspan. The view has 64-bit offsets, whatever the mdspan's index type is.
template <element T, extents_type Extents, detail::cccl_layout Layout>
[[nodiscard]] auto borrow(const cuda::std::mdspan<T, Extents, Layout>& array,
                          source_line where = {}) {
  using view = device_mdspan<T, typename detail::with_index<std::int64_t, Extents>::type,
                             detail::layout_from_cccl<Layout>>;
  const coords<Extents::rank()> shape = detail::shape_of(array.extents());
  coords<Extents::rank()> strides;
  if constexpr (detail::dense_layout<Layout>) {
    // Recompute the strides in 64 bits, because the mdspan's own may have overflowed.
    detail::checked_volume(shape, where);
    strides = detail::dense_strides<Layout>(shape);
  } else {
    strides = detail::strides_of(array.mapping());
  }
  return detail::foreign_array<view>(array.data_handle(), shape, strides, where).borrowed(where);
}

/// Converts a view to a libcu++ span, in device code only. On the host, pass the view to `launch`,
/// which converts it for a kernel parameter of that type.
template <element T>
[[nodiscard]] CUDASAFE_DEVICE_ACCESS cuda::std::span<T> to_cccl(device_span<T> elements) {
  return detail::to_foreign_view(detail::type_list<cuda::std::span<T>>{}, elements,
                                 detail::nowhere());
}

/// Converts a view to a libcu++ mdspan, in device code only. A `pitched` or `strided` view gets
/// `layout_stride`.
///
/// @pre The view is not a broadcast, because `layout_stride` forbids zero strides. Checked builds
///   trap if it is.
template <element T, extents_type Extents, layout_type Layout>
[[nodiscard]] CUDASAFE_DEVICE_ACCESS cuda::std::mdspan<T, Extents, detail::layout_to_cccl<Layout>>
to_cccl(const device_mdspan<T, Extents, Layout>& array) {
  using result = cuda::std::mdspan<T, Extents, detail::layout_to_cccl<Layout>>;
  return detail::to_foreign_view(detail::type_list<result>{}, array, detail::nowhere());
}

}  // namespace cudasafe::inline CUDASAFE_ABI
