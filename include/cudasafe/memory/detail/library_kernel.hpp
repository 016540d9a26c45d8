// Selects and launches the library's own kernels.
//
// A program's files may be compiled for different GPUs. The linker keeps one copy of each inline
// function, such as a buffer's constructor, and that copy refers to its own file's kernel, which
// may have no image for the GPU in use. So the library's kernels are `static`, each file registers
// its copies at startup, and a launch picks a copy that can run.
#pragma once

#include <cudasafe/detail/driver/context.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct kernel_copy {
  const void* kernel;
  const kernel_copy* next = nullptr;
};

// The list of a kernel's copies. It is keyed by the kernel's type, so no two of the library's
// kernels may have the same signature.
template <class KernelPointer>
  requires std::is_pointer_v<KernelPointer>
inline constinit atomic<const kernel_copy*> kernel_copies;

struct registered_kernel : kernel_copy {
  registered_kernel(const void* own, atomic<const kernel_copy*>& copies) noexcept
      : kernel_copy{own, copies.load()} {
    while (!copies.compare_exchange(next, this)) {
    }
  }
};

CUDASAFE_OUTLINED inline const void* pick_runnable(const void* own, const kernel_copy* copies) {
  if (copies == nullptr || copies->next == nullptr) return own;
  const relaxed_capture_guard relaxed;
  const auto can_run = [](const void* kernel) {
    cudaFuncAttributes unused{};
    return clear_last_error(cudaFuncGetAttributes(&unused, kernel)) == cudaSuccess;
  };
  if (can_run(own)) return own;
  for (; copies != nullptr; copies = copies->next) {
    if (copies->kernel != own && can_run(copies->kernel)) return copies->kernel;
  }
  return own;
}

template <auto Kernel>
static const registered_kernel registration_of{reinterpret_cast<const void*>(Kernel),
                                               kernel_copies<decltype(Kernel)>};

// Returns a copy of `Kernel` that the current context can run, if the program has one.
template <auto Kernel>
static const void* library_kernel() {
  static_cast<void>(&registration_of<Kernel>);
  return pick_runnable(reinterpret_cast<const void*>(Kernel),
                       kernel_copies<decltype(Kernel)>.load());
}

// Launches a kernel that `library_kernel` returned, and adds it to the recent launches that a fault
// report lists. The report prints `name`, which must be a string literal, and then `where`.
inline cudaError_t launch_library_kernel(cudaStream_t stream, const void* kernel, unsigned blocks,
                                         unsigned threads, void** arguments, const char* name,
                                         source_line where) {
  const cudaError_t status = cudaLaunchKernel(kernel, blocks, threads, arguments, 0, stream);
  if (status == cudaSuccess) process_state<diagnostics>().note_launch(name, where);
  return status;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
