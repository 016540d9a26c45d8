// Exchanges tensors with other frameworks through DLPack 1.x, without copying.
#pragma once

#include <cudasafe/interop/detail/dlpack_export.hpp>
#include <cudasafe/interop/detail/dlpack_tensor.hpp>
#include <cudasafe/layout/as_mdspan.hpp>
#include <cudasafe/layout/detail/array_base.hpp>
#include <memory>

namespace cudasafe::inline CUDASAFE_ABI {

/// One of DLPack's two owning structs: `DLManagedTensorVersioned` or the older `DLManagedTensor`.
template <class T>
concept managed_tensor = detail::one_of<T, DLManagedTensorVersioned, DLManagedTensor>;

/// Returns a non-owning view of `tensor`.
///
/// @pre You keep the tensor's memory alive until all work that uses the view has finished.
/// @throws usage_error if the tensor is not in device or managed memory, or if its dtype, rank,
///   extents or strides do not match the view's type.
template <element T, extents_type Extents, layout_type Layout = row_major>
[[nodiscard]] device_mdspan<T, Extents, Layout> borrow(const DLTensor& tensor,
                                                       source_line where = {}) {
  using view = device_mdspan<T, Extents, Layout>;
  const view result = detail::read_tensor<view>(tensor, where).borrowed(where);
  detail::require_stated_device(tensor, detail::access::inside(result).key, where);
  return result;
}

/// Owns a tensor from another framework. The tensor's deleter is called once this object has been
/// destroyed, all work that uses it has finished, and no graph refers to it.
template <element T, extents_type Extents, layout_type Layout = row_major>
class dlpack_array : public detail::array_base<T, Extents, Layout> {
  using base = detail::array_base<T, Extents, Layout>;

 public:
  /// Takes ownership of `managed`. The deleter is called even if this constructor throws.
  ///
  /// @throws usage_error if a check of `borrow` fails, if `managed` is null or has another major
  ///   version, or if the tensor is read-only and `T` is not const.
  ///
  /// ```cpp
  /// const cs::dlpack_array<const float, cs::dims<2>, cs::strided> in(given);
  /// ```
  template <managed_tensor Managed>
  explicit dlpack_array(Managed* managed, source_line where = {}) : base(adopt(managed, where)) {}

  CUDASAFE_MOVE_ONLY(dlpack_array);

 private:
  template <managed_tensor Managed>
  static base::parts adopt(Managed* managed, source_line where) {
    detail::expect(managed != nullptr, "the DLPack tensor is null", {}, {}, where);
    std::unique_ptr<Managed, void (*)(Managed*)> producer(managed, [](Managed* tensor) {
      if (tensor->deleter != nullptr) tensor->deleter(tensor);
    });
    if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
      const std::uint32_t version = managed->version.major;
      detail::expect(version == DLPACK_MAJOR_VERSION,
                     "the tensor is of another major version of DLPack", {"version", version},
                     {"needed", DLPACK_MAJOR_VERSION}, where);
      detail::expect(std::is_const_v<T> || (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) == 0,
                     "the tensor is read-only; make the element type const", {}, {}, where);
    }
    const auto array = detail::read_tensor<typename base::view_type>(managed->dl_tensor, where);
    auto memory = borrow(const_cast<std::remove_const_t<T>*>(array.data()), array.span_size(),
                         std::move(producer), where);
    const detail::token key = detail::access::inside(memory).block().key();
    detail::require_stated_device(managed->dl_tensor, key, where);
    return {std::move(detail::access::inside(memory)), array.view(key)};
  }
};

template <element T, extents_type Extents, layout_type Layout>
struct argument_traits<dlpack_array<T, Extents, Layout>> : detail::owner_of_view {};

/// Exports an array, buffer or view to another framework. The memory stays alive until its owner
/// has been destroyed and the result's deleter has been called. A const source is marked read-only.
///
/// @pre The other framework orders its work after `stream`, and calls the deleter once.
/// @throws usage_error if the stream is capturing, or if the source's owner has been destroyed.
///
/// ```cpp
/// return cs::to_dlpack(stream, out);
/// ```
template <managed_tensor Managed = DLManagedTensorVersioned, class Source>
  requires mdspan_view<detail::view_type<Source>> || detail::gpu_range<Source>
[[nodiscard]] Managed* to_dlpack(stream_ref stream, Source&& source, source_line where = {}) {
  if constexpr (detail::gpu_range<Source>) {
    const auto elements = detail::flat_span(source, where);
    return to_dlpack<Managed>(stream, as_mdspan(elements, {elements.size()}, where), where);
  } else {
    return detail::export_tensor<Managed>(stream, detail::view_of(source, where), where);
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI
