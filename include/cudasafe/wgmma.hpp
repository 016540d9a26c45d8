// Matrix multiplication on Hopper's tensor cores (wgmma), with TMA tiles as operands. Kernels that
// use it must be compiled for sm_90a.
#pragma once

#include <cudasafe/tma.hpp>
#include <cudasafe/wgmma/accumulator.hpp>
#include <cudasafe/wgmma/group_scheduler.hpp>
#include <cudasafe/wgmma/main_loop.hpp>
#include <cudasafe/wgmma/promoting_loop.hpp>
#include <cudasafe/wgmma/split_plan.hpp>
#include <cudasafe/wgmma/tile_order.hpp>
#include <cudasafe/wgmma/tile_scheduler.hpp>
#include <cudasafe/wgmma/turns.hpp>
#include <cudasafe/wgmma/warpgroup.hpp>
