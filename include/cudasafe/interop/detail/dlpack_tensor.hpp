// Reads a `DLTensor`, and checks it against a view type.
#pragma once

// PyTorch and others ship the same header under another path, so it may already be included.
#ifndef DLPACK_MAJOR_VERSION
#include <dlpack/dlpack.h>
#endif
#if DLPACK_MAJOR_VERSION != 1
#error "cudasafe: DLPack 1.x is required"
#endif

#include <cudasafe/layout/detail/foreign_array.hpp>
#include <string>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// DLPack 1.1 added these type codes, so older headers lack them.
inline constexpr std::uint8_t dlpack_float8_e4m3fn = 10;
inline constexpr std::uint8_t dlpack_float8_e5m2 = 12;

// DLPack's complex numbers are pairs of IEEE floats.
template <class T>
concept complex_of_floats = complex_number<T> && one_of<typename T::value_type, float, double>;

template <class T>
consteval std::uint8_t dlpack_code() {
  if constexpr (std::is_same_v<T, bool>) {
    return kDLBool;
  } else if constexpr (integer<T>) {
    return std::numeric_limits<T>::is_signed ? kDLInt : kDLUInt;
  } else if constexpr (one_of<T, float, double, __half>) {
    return kDLFloat;
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return kDLBfloat;
  } else if constexpr (std::is_same_v<T, __nv_fp8_e4m3>) {
    return dlpack_float8_e4m3fn;
  } else if constexpr (std::is_same_v<T, __nv_fp8_e5m2>) {
    return dlpack_float8_e5m2;
  } else {
    static_assert(complex_of_floats<T>,
                  "cudasafe: DLPack has no such element type; use a number type, and an extra axis "
                  "for a vector's lanes");
    return kDLComplex;
  }
}

template <element T>
inline constexpr DLDataType dlpack_type{
    dlpack_code<typename cuda_equivalent<std::remove_const_t<T>>::type>(), 8 * sizeof(T), 1};

// The dtype's name as NumPy and PyTorch spell it, for error messages.
CUDASAFE_COLD inline std::string name_of(DLDataType type) {
  const std::string lanes = type.lanes == 1 ? "" : "x" + std::to_string(type.lanes);
  const std::string size = std::to_string(type.bits) + lanes;
  switch (type.code) {
    case kDLInt:
      return "int" + size;
    case kDLUInt:
      return "uint" + size;
    case kDLFloat:
      return "float" + size;
    case kDLBfloat:
      return "bfloat" + size;
    case kDLComplex:
      return "complex" + size;
    case kDLBool:
      return "bool" + lanes;
    case dlpack_float8_e4m3fn:
      return "float8_e4m3fn" + lanes;
    case dlpack_float8_e5m2:
      return "float8_e5m2" + lanes;
    default:
      return "code " + std::to_string(type.code) + " of " + size + " bits";
  }
}

[[noreturn]] CUDASAFE_COLD inline void fail_not_on_gpu(fact device, source_line where) {
  fail("the tensor is not on a CUDA device; move it there", {device}, where);
}

inline void require_on_gpu(DLDevice device, source_line where) {
  const DLDeviceType type = device.device_type;
  if (type == kDLCUDA || type == kDLCUDAManaged) return;
  if (type == kDLCPU || type == kDLCUDAHost) fail_not_on_gpu({"device", "cpu"}, where);
  fail_not_on_gpu({"DLPack device type", static_cast<int>(type)}, where);
}

template <mdspan_view View>
foreign_array<View> read_tensor(const DLTensor& tensor, source_line where) {
  using item = View::element_type;
  constexpr std::size_t rank = View::rank();
  constexpr DLDataType wanted = dlpack_type<item>;
  require_on_gpu(tensor.device, where);
  if (tensor.dtype.code != wanted.code || tensor.dtype.bits != wanted.bits ||
      tensor.dtype.lanes != wanted.lanes) {
    fail("the tensor has the wrong dtype; convert it",
         {{"dtype", name_of(tensor.dtype).c_str()}, {"needed", name_of(wanted).c_str()}}, where);
  }
  expect(index64{tensor.ndim} == rank, "the tensor has the wrong rank; reshape it",
         {"rank", tensor.ndim}, {"needed", rank}, where);
  expect(rank == 0 || tensor.shape != nullptr, "the tensor has no shape", {"rank", rank}, {},
         where);

  coords<rank> shape;
  for (std::size_t axis = 0; axis != rank; ++axis) shape[axis] = tensor.shape[axis];
  const bool empty = checked_volume(shape, where) == 0;
  coords<rank> strides = dense_strides<row_major>(shape);
  for (std::size_t axis = 0; axis != rank && tensor.strides != nullptr; ++axis)
    strides[axis] = tensor.strides[axis];
  void* const first = empty ? nullptr : static_cast<char*>(tensor.data) + tensor.byte_offset;
  return {static_cast<item*>(first), shape, strides, where};
}

// Checks that the memory is on the device that the tensor names. `key` comes from borrowing it.
inline void require_stated_device(const DLTensor& tensor, token key, source_line where) {
  if (!key || tensor.device.device_type != kDLCUDA) return;
  const int device = find_resource(key)->device;
  expect(device < 0 || device == tensor.device.device_id,
         "the tensor's memory is not on the device that it names",
         {"named", tensor.device.device_id}, {"memory on device", device}, where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
