// Typed matrix products through cuBLAS. Link `CUDA::cublas`.
#pragma once

#include <cudasafe/interop/cublas/gemm.hpp>
#include <cudasafe/layout.hpp>
#include <cudasafe/memory.hpp>
