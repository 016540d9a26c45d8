// Helpers for the examples: skipping one on an unsuitable machine, and reporting its result.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cudasafe/core/narrow.hpp>
#include <cudasafe/runtime/device.hpp>

/// What an example needs of the current GPU.
struct needs {
  int capability = 75;   ///< The minimum compute capability, such as 90 for sm_90.
  bool exactly = false;  ///< Whether a higher capability is unsuitable too, as for sm_90a code.
  int free_mib = 0;      ///< The free GPU memory that is required, in MiB.
};

/// What a program built for sm_90a needs.
inline constexpr needs hopper{.capability = 90, .exactly = true};

/// Exits with status 77, which CTest and the demo read as "skipped", if there is no suitable GPU.
inline void require_gpu(needs wanted = {}) {
  constexpr int skipped = 77;
  if (cudasafe::device::count() == 0) {
    std::puts("not run: there is no GPU");
    std::exit(skipped);
  }
  const cudasafe::device gpu = cudasafe::device::current();
  const int capability = gpu.compute_capability();
  if (capability < wanted.capability || (wanted.exactly && capability != wanted.capability)) {
    std::printf("not run: it needs sm_%d, and the GPU is sm_%d\n", wanted.capability, capability);
    std::exit(skipped);
  }
  if (const int free_mib = cudasafe::narrow<int>(gpu.free_memory() >> 20);
      free_mib < wanted.free_mib) {
    std::printf("not run: it needs %d MiB of GPU memory, and %d are free\n", wanted.free_mib,
                free_mib);
    std::exit(skipped);
  }
}

/// Prints the outcome of an example's own check, and returns its exit status.
inline int verdict(bool right, const char* what) {
  std::printf("%s: %s\n", right ? "correct" : "WRONG", what);
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
