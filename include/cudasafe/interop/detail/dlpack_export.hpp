// Builds a DLPack managed tensor that keeps cudasafe's memory alive until its deleter is called.
#pragma once

#include <array>
#include <cudasafe/interop/detail/dlpack_tensor.hpp>
#include <memory>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class Managed, std::size_t Rank>
struct exported_tensor {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): export_tensor sets the device
  Managed managed{};
  std::array<std::int64_t, Rank> shape{};
  std::array<std::int64_t, Rank> strides{};
  owner<> keep_alive = owner<>::make();
};

// The DLPack device of `address`. An empty tensor has no memory to query, so it gets `fallback`.
inline DLDevice dlpack_device(const void* address, device fallback, source_line where) {
  if (address == nullptr) return {kDLCUDA, fallback.id()};
  cudaPointerAttributes found{};
  require(cudaPointerGetAttributes(&found, address), "examining a pointer", where);
  if (found.type == cudaMemoryTypeHost) return {kDLCUDAHost, 0};
  if (found.type == cudaMemoryTypeManaged) return {kDLCUDAManaged, 0};
  return {kDLCUDA, found.device};
}

template <class Managed, mdspan_view View>
Managed* export_tensor(stream_ref stream, const View& view, source_line where) {
  using item = View::element_type;
  using state = exported_tensor<Managed, View::rank()>;
  constexpr bool versioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
  static_assert(versioned || !std::is_const_v<item>,
                "cudasafe: DLManagedTensor cannot mark a tensor read-only; export a writable one, "
                "or a DLManagedTensorVersioned");

  auto made = std::make_unique<state>();
  resource_refs used;
  view_collector{used}(view);
  {
    // The submission makes the stream wait for the memory's initialization.
    const submission work(handle_of(stream), used, work_kind::other, where);
    work.refuse_capture("a tensor cannot be exported under capture; export it beforehand");
    used.give_to(*made->keep_alive, -1, where);
  }

  for (std::size_t axis = 0; axis != View::rank(); ++axis) {
    made->shape[axis] = view.extent(axis);
    made->strides[axis] = view.stride(axis);
  }
  Managed& managed = made->managed;
  DLTensor& tensor = managed.dl_tensor;
  if (!view.empty())
    tensor.data = const_cast<std::remove_const_t<item>*>(access::inside(view).data);
  tensor.device = dlpack_device(tensor.data, stream.device(where), where);
  tensor.ndim = static_cast<std::int32_t>(View::rank());
  tensor.dtype = dlpack_type<item>;
  tensor.shape = made->shape.data();
  tensor.strides = made->strides.data();
  if constexpr (versioned) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.flags = std::is_const_v<item> ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  }
  managed.deleter = [](Managed* self) { delete static_cast<state*>(self->manager_ctx); };
  managed.manager_ctx = made.release();
  return &managed;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
