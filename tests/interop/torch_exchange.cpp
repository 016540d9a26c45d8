// Operators for torch_test.py, which exchange tensors with PyTorch through DLPack.
#include <cudasafe/interop/torch.hpp>

// These come after the header under test, to check that it compiles alone.
#include <torch/library.h>

#include <cudasafe/interop/torch_allocator.hpp>
#include <cudasafe/memory.hpp>

namespace cs = cudasafe;

namespace {

at::Tensor copied(const at::Tensor& tensor) {
  const cs::stream_ref stream = cs::torch_stream(tensor);
  const cs::dlpack_array<const float, cs::dims<2>> in(at::toDLPackVersioned(tensor));
  cs::device_buffer<float> out(stream, in.size());
  cs::copy(stream, in.view().flat(), out);
  return at::fromDLPackVersioned(cs::to_dlpack(stream, cs::as_mdspan(out, in.shape())));
}

// If PyTorch is capturing, its graph must keep the temporary alive after this call.
void copy_through_temporary(const at::Tensor& from, const at::Tensor& to) {
  const cs::stream_ref stream = cs::torch_stream(from);
  cs::device_buffer<float> temporary(stream, from.numel());
  cs::copy(stream, cs::borrow<const float, cs::dims<2>>(from).flat(), temporary);
  cs::copy(stream, temporary, cs::borrow<float, cs::dims<2>>(to).flat());
}

void use_torch_allocator(bool wanted) {
  cs::set_default_memory_resource(cs::device::current(),
                                  wanted ? cs::torch_allocator() : cs::memory_resource());
}

std::int64_t pool_bytes() {
  cs::trim_device_pool(cs::device::current());
  return cs::device_pool_usage(cs::device::current()).used;
}

}  // namespace

TORCH_LIBRARY(cudasafe_test, library) {
  library.def("copied", copied);
  library.def("copy_through_temporary(Tensor source, Tensor(a!) target) -> ()",
              copy_through_temporary);
  library.def("use_torch_allocator", use_torch_allocator);
  library.def("pool_bytes", pool_bytes);
}
