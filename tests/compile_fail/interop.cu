// Other libraries' types.
#include <cudasafe/interop/cccl.hpp>
#include <cudasafe/launch/launch.hpp>

#ifdef MISTAKE_dlpack_version  // expect: DLPack 1.x is required
#define DLPACK_MAJOR_VERSION 2
// The flag makes this case compile alone, since an #error would hide all the others.
#include <cudasafe/interop/dlpack.hpp>  // flags: -O0
#else
#define DLPACK_MAJOR_VERSION 1
#endif

// DLPack is optional, and these cases must run without it. So this declares the parts of its header
// that cudasafe uses.
// NOLINTBEGIN: the names and types are DLPack's
#define DLPACK_MINOR_VERSION 0
#define DLPACK_FLAG_BITMASK_READ_ONLY 1
enum DLDeviceType { kDLCPU, kDLCUDA, kDLCUDAHost, kDLCUDAManaged };
enum DLDataTypeCode { kDLInt, kDLUInt, kDLFloat, kDLBfloat, kDLComplex, kDLBool };
struct DLDevice {
  DLDeviceType device_type;
  int device_id;
};
struct DLDataType {
  std::uint8_t code, bits, lanes;
};
struct DLTensor {
  void* data;
  DLDevice device;
  int ndim;
  DLDataType dtype;
  std::int64_t *shape, *strides, byte_offset;
};
struct DLManagedTensor {
  DLTensor dl_tensor;
  void* manager_ctx;
  void (*deleter)(DLManagedTensor*);
};
struct DLManagedTensorVersioned {
  struct {
    unsigned major, minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
// NOLINTEND

#include <cudasafe/interop/dlpack.hpp>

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
