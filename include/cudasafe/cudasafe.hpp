// All of cudasafe except the opt-in headers in interop/. The narrower headers compile much faster.
#pragma once

#include <cudasafe/allocator.hpp>
#include <cudasafe/core.hpp>
#include <cudasafe/graph.hpp>
#include <cudasafe/ipc.hpp>
#include <cudasafe/launch.hpp>
#include <cudasafe/layout.hpp>
#include <cudasafe/library.hpp>
#include <cudasafe/memory.hpp>
#include <cudasafe/ordering.hpp>
#include <cudasafe/runtime.hpp>
#include <cudasafe/texture.hpp>
#include <cudasafe/tma.hpp>
#include <cudasafe/tuning.hpp>

#ifdef __CUDACC__
#include <cudasafe/heap.hpp>
#include <cudasafe/kernel.hpp>
#include <cudasafe/wgmma.hpp>
#endif
