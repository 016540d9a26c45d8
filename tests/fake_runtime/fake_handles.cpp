// Arrays, texture and surface objects, and libraries.
#include <cstring>

#include "fake.hpp"

namespace {

struct fake_array {
  std::size_t row_bytes;
  std::vector<char> bytes;
};

fake_array* as_array(cudaArray_t handle) { return reinterpret_cast<fake_array*>(handle); }

cudaError_t count_handle(int change, cudaError_t status = cudaSuccess) {
  fake::check_capture_mode();
  fake::state().handles += change;
  return status;
}

// An object's handle is the address of its memory's first byte, which must outlive it.
cudaError_t create_object(unsigned long long* handle, const cudaResourceDesc& source) {
  const void* first = source.resType == cudaResourceTypeArray
                          ? as_array(source.res.array.array)->bytes.data()
                          : source.res.linear.devPtr;
  *handle = reinterpret_cast<std::uintptr_t>(first);
  return count_handle(1);
}

cudaError_t destroy_object(unsigned long long handle, cudaError_t status) {
  (void)*reinterpret_cast<const volatile char*>(handle);  // NOLINT(performance-no-int-to-ptr)
  return count_handle(-1, status);
}

cudaError_t get_module(void** /*module*/, cudaLibrary_t /*library*/) {
  FAKE_CALL;
  return cudaSuccess;
}

cudaError_t get_kernel_name(const char** name, cudaKernel_t /*kernel*/) {
  FAKE_CALL;
  *name = "increment";
  return cudaSuccess;
}

cudaError_t get_parameter(cudaKernel_t /*kernel*/, size_t index, size_t* offset, size_t* bytes) {
  FAKE_CALL;
  *offset = 8 * index;
  *bytes = 8;
  return index < 2 ? cudaSuccess : cudaErrorInvalidValue;
}

}  // namespace

void fake::loaded_increment(int* values, long count) {
  abort_unless(state().handles > 0, "a kernel ran after its library was unloaded");
  for (long i = 0; i < count; ++i) ++values[i];
}

void* fake::library_function(const std::string& name) {
  const std::map<std::string, void*> known = {
      {"cuLibraryGetModule", reinterpret_cast<void*>(get_module)},
      {"cuKernelGetName", reinterpret_cast<void*>(get_kernel_name)},
      {"cuKernelGetParamInfo", reinterpret_cast<void*>(get_parameter)},
      {"cuKernelGetFunction", reinterpret_cast<void*>(cudaGetFuncBySymbol)}};
  return known.contains(name) ? known.at(name) : nullptr;
}

cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* desc,
                              cudaExtent extent, unsigned /*flags*/) {
  FAKE_CALL;
  const std::size_t row =
      extent.width * static_cast<std::size_t>(desc->x + desc->y + desc->z + desc->w) / 8;
  *array =
      reinterpret_cast<cudaArray_t>(new fake_array{row, std::vector<char>(row * extent.height)});
  return count_handle(1);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  const fake::call entered(__func__);
  delete as_array(array);
  return count_handle(-1, entered.status);
}

// Only two-dimensional arrays are modeled.
cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* p, cudaStream_t stream) {
  FAKE_CALL;
  fake::as_stream(stream).push([copy = *p] {
    const auto row_of = [](cudaArray_t array, cudaPitchedPtr linear, std::size_t y) {
      return array != nullptr ? &as_array(array)->bytes[y * as_array(array)->row_bytes]
                              : static_cast<char*>(linear.ptr) + y * linear.pitch;
    };
    for (std::size_t y = 0; y < copy.extent.height; ++y) {
      std::memcpy(row_of(copy.dstArray, copy.dstPtr, y), row_of(copy.srcArray, copy.srcPtr, y),
                  as_array(copy.srcArray != nullptr ? copy.srcArray : copy.dstArray)->row_bytes);
    }
  });
  return cudaSuccess;
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* pTexObject,
                                    const cudaResourceDesc* pResDesc,
                                    const cudaTextureDesc* /*pTexDesc*/,
                                    const cudaResourceViewDesc* /*pResViewDesc*/) {
  FAKE_CALL;
  return create_object(pTexObject, *pResDesc);
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* pSurfObject,
                                    const cudaResourceDesc* pResDesc) {
  FAKE_CALL;
  return create_object(pSurfObject, *pResDesc);
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texObject) {
  const fake::call entered(__func__);
  return destroy_object(texObject, entered.status);
}

cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surfObject) {
  const fake::call entered(__func__);
  return destroy_object(surfObject, entered.status);
}

cudaError_t cudaDeviceGetTexture1DLinearMaxWidth(size_t* maxWidthInElements,
                                                 const cudaChannelFormatDesc* /*fmtDesc*/,
                                                 int /*device*/) {
  FAKE_CALL;
  *maxWidthInElements = fake::device_bytes;
  return cudaSuccess;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code,
                                cudaJitOption* /*jitOptions*/, void** /*jitOptionsValues*/,
                                unsigned /*numJitOptions*/, cudaLibraryOption* /*libraryOptions*/,
                                void** /*libraryOptionValues*/, unsigned /*numLibraryOptions*/) {
  FAKE_CALL;
  *library = static_cast<cudaLibrary_t>(const_cast<void*>(code));
  return count_handle(1);
}

cudaError_t cudaLibraryUnload(cudaLibrary_t /*library*/) {
  const fake::call entered(__func__);
  return count_handle(-1, entered.status);
}

cudaError_t cudaLibraryGetKernelCount(unsigned* count, cudaLibrary_t /*lib*/) {
  FAKE_CALL;
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaLibraryEnumerateKernels(cudaKernel_t* kernels, unsigned /*numKernels*/,
                                        cudaLibrary_t /*lib*/) {
  FAKE_CALL;
  *kernels = reinterpret_cast<cudaKernel_t>(fake::loaded_increment);
  return cudaSuccess;
}

// These functions exist only so that the tests link. They are not modeled.
cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t* /*mipmappedArray*/,
                                     const cudaChannelFormatDesc* /*desc*/, cudaExtent /*extent*/,
                                     unsigned /*numLevels*/, unsigned /*flags*/) {
  return cudaErrorNotSupported;
}
cudaError_t cudaGetMipmappedArrayLevel(cudaArray_t* /*levelArray*/,
                                       cudaMipmappedArray_const_t /*mipmappedArray*/,
                                       unsigned /*level*/) {
  return cudaErrorNotSupported;
}
cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t /*mipmappedArray*/) {
  return cudaErrorNotSupported;
}
