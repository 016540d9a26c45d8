// Views of PyTorch's tensors, and access to its streams, for writing custom operators.
#pragma once

#include <ATen/DLConvertor.h>
#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAStream.h>

// This comes after PyTorch's headers, which include their own copy of DLPack's.
#include <cudasafe/interop/dlpack.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <>
struct cuda_equivalent<at::Half> : std::type_identity<__half> {};
template <>
struct cuda_equivalent<at::BFloat16> : std::type_identity<__nv_bfloat16> {};
template <>
struct cuda_equivalent<at::Float8_e4m3fn> : std::type_identity<__nv_fp8_e4m3> {};
template <>
struct cuda_equivalent<at::Float8_e5m2> : std::type_identity<__nv_fp8_e5m2> {};

inline void require_on_gpu(const at::Tensor& tensor, source_line where) {
  if (!tensor.defined()) fail("the tensor is undefined", {}, where);
  if (!tensor.is_cuda()) fail_not_on_gpu({"device", tensor.device().str().c_str()}, where);
}

inline void require_plain(const at::Tensor& tensor, source_line where) {
  require_on_gpu(tensor, where);
  if (tensor.layout() != c10::kStrided || tensor.is_nested() || tensor.is_conj() || tensor.is_neg())
    fail("the tensor is sparse, nested, or lazily conjugated or negated; make it plain", {}, where);
}

inline void require_contiguous(const at::Tensor& tensor, source_line where) {
  if (tensor.is_contiguous()) return;
  fail("the tensor is not contiguous, as a flat view needs; copy it",
       {{"sizes", c10::str(tensor.sizes()).c_str()},
        {"strides", c10::str(tensor.strides()).c_str()}},
       where);
}

// It asks for a writable pointer only when needed, because that copies a copy-on-write tensor.
template <element T>
T* elements_of(const at::Tensor& tensor, source_line where) {
  const void* const data = std::is_const_v<T> ? tensor.const_data_ptr() : tensor.mutable_data_ptr();
  require_aligned(data, alignof(T), where);
  return static_cast<T*>(const_cast<void*>(data));
}

template <mdspan_view View>
View borrow_as(const at::Tensor& tensor, at::IntArrayRef shape, at::IntArrayRef strides,
               source_line where) {
  using byte = with_const_of<typename View::element_type, char>;
  const DLTensor described{.data = const_cast<char*>(elements_of<byte>(tensor, where)),
                           .device = {kDLCUDA, tensor.get_device()},
                           .ndim = narrow<std::int32_t>(shape.size(), where),
                           .dtype = at::getDLDataType(tensor),
                           .shape = const_cast<std::int64_t*>(shape.data()),
                           .strides = const_cast<std::int64_t*>(strides.data()),
                           .byte_offset = 0};
  return borrow<typename View::element_type, typename View::extents_type,
                typename View::layout_type>(described, where);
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
/// cs::copy(stream, cs::borrow<const float, cs::dims<2>>(from).flat(), temporary);
/// ```
template <element T, extents_type Extents, layout_type Layout = row_major>
[[nodiscard]] device_mdspan<T, Extents, Layout> borrow(const at::Tensor& tensor,
                                                       source_line where = {}) {
  detail::require_plain(tensor, where);
  return detail::borrow_as<device_mdspan<T, Extents, Layout>>(tensor, tensor.sizes(),
                                                              tensor.strides(), where);
}

/// Returns a flat view of a contiguous tensor of any rank, in the same way.
template <element T>
[[nodiscard]] device_span<T> borrow(const at::Tensor& tensor, source_line where = {}) {
  detail::require_plain(tensor, where);
  detail::require_contiguous(tensor, where);
  return detail::borrow_as<device_mdspan<T, dims<1>>>(tensor, {tensor.numel()}, {1}, where).flat();
}

}  // namespace cudasafe::inline CUDASAFE_ABI
