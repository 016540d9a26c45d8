// Other libraries' types.
#include <cudasafe/interop/cccl.hpp>
#include <cudasafe/launch/launch.hpp>

#include "dlpack_declarations.hpp"

#ifdef MISTAKE_dlpack_version           // expect: DLPack 1.x is required
#include <cudasafe/interop/dlpack.hpp>  // flags: -DDLPACK_MAJOR_VERSION=2
#else
#include <cudasafe/interop/dlpack.hpp>
#endif

namespace cs = cudasafe;

__global__ void clear(cuda::std::span<float> /*values*/) {}

void mistakes(cs::stream_ref stream, cs::device_buffer<float>& x, cuda::std::span<float> theirs) {
#ifdef MISTAKE_cccl_span_argument  // expect: cannot look inside the type
  cs::launch(stream, cs::cover(1), clear, theirs);
#else
  cs::launch(stream, cs::cover(1), clear, cs::borrow(theirs));
#endif

#ifdef MISTAKE_cccl_span_on_host  // expect: host code cannot access device memory
  cs::to_cccl(x.view())[0] = 1;
#else
  cs::launch(stream, cs::cover(1), clear, x);
#endif
}

void tensors(cs::stream_ref stream, cs::device_span<const float> fixed, const DLTensor& tensor,
             cuda::std::mdspan<float, cs::dims<1>> numbers,
             [[maybe_unused]] cuda::std::mdspan<cs::device_span<float>, cs::dims<1>> views) {
#ifdef MISTAKE_foreign_views  // expect: another library's elements cannot hold views
  (void)cs::borrow(views);
#else
  (void)cs::borrow(numbers);
#endif

#ifdef MISTAKE_vector_dtype  // expect: DLPack has no such element type
  (void)cs::borrow<float4, cs::dims<1>>(tensor);
#else
  (void)cs::borrow<float, cs::dims<2>>(tensor);
#endif

#ifdef MISTAKE_read_only_export  // expect: cannot mark a tensor read-only
  (void)cs::to_dlpack<DLManagedTensor>(stream, fixed);
#else
  (void)cs::to_dlpack<DLManagedTensorVersioned>(stream, fixed);
#endif
}
