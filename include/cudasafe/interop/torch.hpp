// Views of PyTorch's tensors, and access to its streams, for writing custom operators.
#pragma once

#include <ATen/DLConvertor.h>
#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAStream.h>

// This comes after PyTorch's headers, which include their own copy of DLPack's.
#include <cudasafe/interop/dlpack.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

inline void require_on_gpu(const at::Tensor& tensor, source_line where) {
  if (!tensor.defined()) fail("the tensor is undefined", {}, where);
  if (!tensor.is_cuda()) fail_not_on_gpu({"device", tensor.device().str().c_str()}, where);
}

}  // namespace detail

/// Returns PyTorch's current stream on the tensor's device. That stream may be capturing.
///
/// @throws usage_error if the tensor is undefined, or is not on a CUDA device.
[[nodiscard]] inline stream_ref torch_stream(const at::Tensor& tensor, source_line where = {}) {
  detail::require_on_gpu(tensor, where);
  // The default stream has the same handle on every device, so the current device decides which one
  // the `stream_ref` refers to.
  const device_guard guard(device(tensor.get_device(), where), where);
  return {c10::cuda::getCurrentCUDAStream(tensor.device().index()).stream(), where};
}

/// Returns a non-owning view of `tensor`. As in PyTorch's own operators, the memory is safe to use
/// on `torch_stream(tensor)`.
///
/// @throws usage_error if the tensor is not a plain strided CUDA tensor, or if its dtype, rank,
///   extents or strides do not match the view's type.
///
/// ```cpp
/// const auto in = cs::borrow<const T, cs::dims<2>, cs::pitched>(matrix);
/// ```
template <element T, extents_type Extents, layout_type Layout = row_major>
[[nodiscard]] device_mdspan<T, Extents, Layout> borrow(const at::Tensor& tensor,
                                                       source_line where = {}) {
  detail::require_on_gpu(tensor, where);
  if (tensor.layout() != c10::kStrided || tensor.is_nested() || tensor.is_conj() || tensor.is_neg())
    detail::fail("the tensor is sparse, nested, or lazily conjugated or negated; make it plain", {},
                 where);
  // Ask for a writable pointer only when needed, because that copies a copy-on-write tensor.
  const void* const data = std::is_const_v<T> ? tensor.const_data_ptr() : tensor.mutable_data_ptr();
  const DLTensor described{.data = const_cast<void*>(data),
                           .device = {kDLCUDA, tensor.get_device()},
                           .ndim = narrow<std::int32_t>(tensor.dim(), where),
                           .dtype = at::getDLDataType(tensor),
                           .shape = const_cast<std::int64_t*>(tensor.sizes().data()),
                           .strides = const_cast<std::int64_t*>(tensor.strides().data()),
                           .byte_offset = 0};
  return borrow<T, Extents, Layout>(described, where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
