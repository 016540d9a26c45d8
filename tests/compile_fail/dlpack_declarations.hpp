// The parts of DLPack's header that cudasafe uses. DLPack is optional, and every compile-fail case
// must run without it.
#pragma once

#include <cstdint>

// NOLINTBEGIN: the names and types are DLPack's
#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_MAJOR_VERSION 1
#endif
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
