// What a kernel allows on a device. Asking CUDA costs a tenth of a launch, so each thread
// remembers.
#pragma once

#include <cstdint>
#include <cudasafe/runtime/device.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct kernel_limits {
  const void* kernel = nullptr;
  int device = 0;
  int compute_capability = 0;
  const char* name = nullptr;
  cudaFunction_t function = nullptr;
  int threads = 0;
  int static_shared_bytes = 0;
  int shared_bytes = 0;  // the device's most for a block, static and dynamic
  int opted_in_bytes = 0;
  dim3 fixed_cluster{0, 0, 0};
};

CUDASAFE_COLD inline kernel_limits read_limits(const void* kernel, int device, source_line where) {
  const spare_captures relaxed;
  cudaFuncAttributes attributes{};
  const cudaError_t status = forget(cudaFuncGetAttributes(&attributes, kernel));
  if (status == cudaErrorInvalidResourceHandle)
    fail("the function is not a __global__ kernel", {}, where);
  require(status, "loading a kernel", where, {{"device", device}});
  const cudasafe::device gpu = device_numbered(device);
  const auto size = [](int blocks) { return static_cast<unsigned>(blocks); };
  kernel_limits limits{
      .kernel = kernel,
      .device = device,
      .compute_capability = gpu.compute_capability(where),
      .threads = attributes.maxThreadsPerBlock,
      .static_shared_bytes = static_cast<int>(attributes.sharedSizeBytes),
      .shared_bytes = gpu.attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, where),
      .opted_in_bytes = attributes.maxDynamicSharedSizeBytes,
      .fixed_cluster = {size(attributes.requiredClusterWidth),
                        size(attributes.requiredClusterHeight),
                        size(attributes.requiredClusterDepth)}};
  require(cudaFuncGetName(&limits.name, kernel), "reading a kernel's name", where);
  require(cudaGetFuncBySymbol(&limits.function, kernel), "loading a kernel", where);
  return limits;
}

// The device must be current.
inline kernel_limits& limits_of(const void* kernel, int device, source_line where) {
  constexpr int slot_bits = 8;
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  thread_local kernel_limits known[1 << slot_bits];
  const std::uint64_t key =
      reinterpret_cast<std::uintptr_t>(kernel) + static_cast<std::uint64_t>(device);
  kernel_limits& limits = known[key * golden_ratio >> (64 - slot_bits)];
  if (limits.kernel != kernel || limits.device != device)
    limits = read_limits(kernel, device, where);
  return limits;
}

// Opts in to the most there is, so that threads with different needs cannot undo each other.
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
