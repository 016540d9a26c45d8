// Fills shared memory with the sanitizer's poison before a kernel that uses it.
//
// A kernel has no entry that the library could add code to. So a kernel of the library's runs just
// before it, and fills every multiprocessor's shared memory, which the hardware does not clear.
// That reaches the first blocks on each multiprocessor. Later ones find what those left.
#pragma once

#include <cudasafe/detail/sanitizer/sanitizer.hpp>
#include <cudasafe/launch/detail/kernel_limits.hpp>
#include <cudasafe/memory/detail/library_kernel.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct shared_words {
  int count;
};

template <int = 0>
static __global__ void shared_poison_kernel(shared_words words) {
  extern __shared__ std::uint32_t cudasafe_poisoned_words[];
  volatile std::uint32_t* const all = cudasafe_poisoned_words;
  for (int i = static_cast<int>(threadIdx.x); i < words.count; i += static_cast<int>(blockDim.x))
    all[i] = poison_word;
}

// Each block asks for all of a multiprocessor's shared memory, so each gets its own. A failure is
// left for the launch that follows to meet.
static void poison_shared_memory(const submission& work) {
  try {
    const void* const kernel = library_kernel<shared_poison_kernel<>>();
    kernel_limits limits = read_limits(kernel, nullptr, work.line()->context, work.where());
    allow_shared_bytes(limits, limits.shared_bytes, work.where());
    shared_words words{limits.shared_bytes / 4};
    void* arguments[] = {&words};
    clear_last_error(cudaLaunchKernel(kernel, static_cast<unsigned>(limits.multiprocessors), 512,
                                      arguments, static_cast<std::size_t>(limits.shared_bytes),
                                      work.stream()));
  } catch (const cuda_error&) {  // NOLINT(bugprone-empty-catch)
  }
}

[[maybe_unused]] static const bool provides_shared_poison =
    (process_sanitizer::install().poison_shared.store(poison_shared_memory), true);

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
