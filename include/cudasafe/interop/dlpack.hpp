// Tensors to and from other frameworks, with no copy. Needs DLPack 1.x.
#pragma once

#include <cudasafe/interop/detail/dlpack_export.hpp>
#include <cudasafe/interop/detail/dlpack_tensor.hpp>
#include <cudasafe/layout/as_mdspan.hpp>
#include <cudasafe/layout/detail/array_base.hpp>
#include <memory>

namespace cudasafe::inline CUDASAFE_ABI {

/// Either of DLPack's owning structs.
template <class T>
concept managed_tensor = detail::one_of<T, DLManagedTensorVersioned, DLManagedTensor>;

/// A view of `tensor`, after checking its device, dtype, rank and strides. Keeping it alive is the
/// caller's job.
template <element T, extents_type Extents, layout_type Layout = row_major>
[[nodiscard]] device_mdspan<T, Extents, Layout> borrow(const DLTensor& tensor,
                                                       source_line where = {}) {
  using view = device_mdspan<T, Extents, Layout>;
  const view result = detail::read_tensor<view>(tensor, where).borrowed(where);
  detail::require_stated_device(tensor, detail::access::inside(result).key, where);
  return result;
}

/// Owns another framework's tensor. Its deleter is called once this object, and all work and graphs
/// that were given it, are over.
template <element T, extents_type Extents, layout_type Layout = row_major>
class dlpack_array : public detail::array_base<T, Extents, Layout> {
  using base = detail::array_base<T, Extents, Layout>;

 public:
  /// Takes `managed`, and checks it as `borrow` does. If that throws, the deleter is still called.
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

/// Shares an array, a buffer or a view with another framework, which will read it in `stream`'s
/// order. The memory lasts until both its owner is gone and the result's deleter has been called.
/// A const source is marked read-only.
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
