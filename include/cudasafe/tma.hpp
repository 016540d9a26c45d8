// Asynchronous tile copies with Hopper's Tensor Memory Accelerator (TMA). A plain C++ file can
// build tensor maps. Kernels that use them must be compiled for sm_90 or later.
#pragma once

#include <cudasafe/launch.hpp>
#include <cudasafe/layout.hpp>
#include <cudasafe/tma/tensor_map.hpp>
#include <cudasafe/tma/tile.hpp>

#ifdef __CUDACC__
#include <cudasafe/tma/barrier.hpp>
#include <cudasafe/tma/bulk.hpp>
#include <cudasafe/tma/im2col_region.hpp>
#include <cudasafe/tma/map_array.hpp>
#include <cudasafe/tma/pipeline.hpp>
#include <cudasafe/tma/row_limit.hpp>
#include <cudasafe/tma/stacked.hpp>
#include <cudasafe/tma/store.hpp>
#include <cudasafe/tma/tiled_region.hpp>
#endif
