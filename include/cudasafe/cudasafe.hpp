// All of cudasafe except the opt-in headers in interop/. The narrower headers compile much faster.
#pragma once

#include <cudasafe/core.hpp>
#include <cudasafe/graph.hpp>
#include <cudasafe/launch.hpp>
#include <cudasafe/layout.hpp>
#include <cudasafe/memory.hpp>
#include <cudasafe/ordering.hpp>
#include <cudasafe/runtime.hpp>
#include <cudasafe/tma.hpp>

#ifdef __CUDACC__
#include <cudasafe/heap.hpp>
#include <cudasafe/kernel.hpp>
#include <cudasafe/wgmma.hpp>
#endif
