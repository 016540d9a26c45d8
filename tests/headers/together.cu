// Every header in one file, beside the CUDA headers that users include with them. interop/cute.hpp
// is slow to compile, so it is left to its own suite.

// This comes first, to show that it refuses nothing in the headers below.
#include <cudasafe/heap/no_raw_malloc.hpp>

// The CUDA headers.
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cudasafe/cudasafe.hpp>
#include <cudasafe/interop/cccl.hpp>
#include <cudasafe/interop/cub.hpp>
#include <cudasafe/interop/thrust.hpp>
#if __has_include(<dlpack/dlpack.h>)
#include <cudasafe/interop/dlpack.hpp>
#endif
