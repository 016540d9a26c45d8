// The launch limits of a kernel in a context. Querying CUDA costs a tenth of a launch, so each
// thread caches them.
#pragma once

#include <cstdint>
#include <cudasafe/detail/support/word_map.hpp>
#include <cudasafe/launch/config.hpp>
#include <cudasafe/runtime/device.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct kernel_limits {
  const void* kernel = nullptr;
  const context_record* context = nullptr;
  std::uint64_t serial = 0;  // of a kernel that was loaded at run time
  int compute_capability = 0;
  int compiled_for = 0;  // the kernel's __CUDA_ARCH__, as a compute capability
  int multiprocessors = 0;
  const char* name = nullptr;
  launched_kernel* launches = nullptr;
  cudaFunction_t function = nullptr;
  int threads = 0;
  int static_shared_bytes = 0;
  int shared_bytes = 0;  // the device's limit for a block, static and dynamic together
  int opted_in_bytes = 0;
  dim3 fixed_cluster{0, 0, 0};
};

// This has the layout of a CUdevResource that describes multiprocessors.
struct multiprocessor_resource {
  unsigned header[24];
  unsigned count;
  unsigned rest[39];
};

// A green context has only some of its device's multiprocessors.
CUDASAFE_COLD inline int multiprocessors_of(const context_record& context, source_line where) {
  if (context.primary) return device_from_id(context.device).multiprocessors(where);
  constexpr int of_multiprocessors = 1;  // CU_DEV_RESOURCE_TYPE_SM
  multiprocessor_resource found{};
  require(driver_function<cudaError_t(void*, multiprocessor_resource*, int)>(
              "cuCtxGetDevResource", where, 12040)(context.handle, &found, of_multiprocessors),
          "counting a context's multiprocessors", where);
  return static_cast<int>(found.count);
}

CUDASAFE_COLD inline kernel_limits read_limits(const void* kernel, const loaded_identity* loaded,
                                               const context_record& context, source_line where) {
  const int device = context.device;
  const relaxed_capture_guard relaxed;
  cudaFuncAttributes attributes{};
  const cudaError_t status = clear_last_error(cudaFuncGetAttributes(&attributes, kernel));
  if (status == cudaErrorInvalidResourceHandle)
    fail("the function is not a __global__ kernel", {}, where);
  require(status, "loading a kernel", where, {{"device", device}});
  const cudasafe::device gpu = device_from_id(device);
  const auto size = [](int blocks) { return static_cast<unsigned>(blocks); };
  kernel_limits limits{
      .kernel = kernel,
      .context = &context,
      .serial = loaded != nullptr ? loaded->serial : 0,
      .compute_capability = gpu.compute_capability(where),
      .compiled_for = attributes.ptxVersion,
      .multiprocessors = multiprocessors_of(context, where),
      .threads = attributes.maxThreadsPerBlock,
      .static_shared_bytes = static_cast<int>(attributes.sharedSizeBytes),
      .shared_bytes = gpu.attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, where),
      .opted_in_bytes = attributes.maxDynamicSharedSizeBytes,
      .fixed_cluster = {size(attributes.requiredClusterWidth),
                        size(attributes.requiredClusterHeight),
                        size(attributes.requiredClusterDepth)}};
  if (loaded != nullptr) {
    limits.name = loaded->name;
    require(driver_function<cudaError_t(cudaFunction_t*, const void*)>(
                "cuKernelGetFunction", where)(&limits.function, kernel),
            "loading a kernel", where);
  } else {
    require(cudaFuncGetName(&limits.name, kernel), "reading a kernel's name", where);
    require(cudaGetFuncBySymbol(&limits.function, kernel), "loading a kernel", where);
  }
  limits.launches = &process_state<diagnostics>().kernels.find_or_add(limits.name);
  return limits;
}

// The context must be current.
inline kernel_limits& limits_of(const void* kernel, const loaded_identity* loaded,
                                const context_record& context, source_line where) {
  constexpr int slot_bits = 8;
  thread_local kernel_limits known[1 << slot_bits];
  kernel_limits& limits = known[hash_of(word_of(kernel) + context.id) >> (64 - slot_bits)];
  if (limits.kernel != kernel || limits.context != &context ||
      limits.serial != (loaded != nullptr ? loaded->serial : 0))
    limits = read_limits(kernel, loaded, context, where);
  return limits;
}

// Opts in to the device's maximum, so that a thread that needs less cannot lower the limit that
// another thread has just set.
inline void allow_shared_bytes(kernel_limits& limits, index64 bytes, source_line where) {
  const int most = limits.shared_bytes - limits.static_shared_bytes;
  if (bytes > most) {
    fail("too much shared memory for a block",
         {{"dynamic bytes", bytes},
          {"static bytes", limits.static_shared_bytes},
          {"limit", limits.shared_bytes}},
         where);
  }
  if (bytes <= limits.opted_in_bytes) return;
  require(cudaFuncSetAttribute(limits.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
          "allowing more shared memory", where, {{"bytes", most}});
  limits.opted_in_bytes = most;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
