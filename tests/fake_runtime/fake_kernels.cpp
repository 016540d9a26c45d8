// Kernels and their launches.
#include "fake.hpp"

using fake::abort_unless;
using fake::as_stream;

std::function<void()> fake::bind_kernel(void* function, void** arguments) {
  const auto declared = state().kernels.find(function);
  if (declared != state().kernels.end()) return declared->second(function, arguments);
  return bind_arguments<int*, long>(function, arguments);
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* functionPtr, const void* symbolPtr) {
  FAKE_CALL;
  *functionPtr = static_cast<cudaFunction_t>(const_cast<void*>(symbolPtr));
  return cudaSuccess;
}

cudaError_t fake::launch(const cudaLaunchConfig_t* config, void* func, void** args,
                         void** /*extra*/) {
  FAKE_CALL;
  abort_unless(as_stream(config->stream).home == fake::current_context(),
               "a launch was made with another context current");
  fake::state().last_launch_options = config->numAttrs;
  as_stream(config->stream).push(bind_kernel(func, args));
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attr, const void* /*func*/) {
  FAKE_CALL;
  attr->maxThreadsPerBlock = 1024;
  attr->ptxVersion = fake::state().kernels_compiled_for;
  return cudaSuccess;
}

cudaError_t cudaFuncGetName(const char** name, const void* /*func*/) {
  FAKE_CALL;
  *name = "kernel";
  return cudaSuccess;
}

// These functions exist only so that the tests link. They are not modeled.
cudaError_t cudaFuncSetAttribute(const void* /*func*/, cudaFuncAttribute /*attr*/, int /*value*/) {
  return cudaErrorNotSupported;
}
cudaError_t cudaOccupancyMaxActiveClusters(int* /*numClusters*/, const void* /*func*/,
                                           const cudaLaunchConfig_t* /*launchConfig*/) {
  return cudaErrorNotSupported;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* /*numBlocks*/, const void* /*func*/,
                                                          int /*blockSize*/,
                                                          size_t /*dynamicSMemSize*/) {
  return cudaErrorNotSupported;
}
