// Hopper's tensor cores, fed straight from TMA tiles. Kernels that multiply need sm_90a.
#pragma once

#include <cudasafe/tma.hpp>
#include <cudasafe/wgmma/accumulator.hpp>
#include <cudasafe/wgmma/main_loop.hpp>
#include <cudasafe/wgmma/tile_order.hpp>
#include <cudasafe/wgmma/tile_scheduler.hpp>
#include <cudasafe/wgmma/warpgroup.hpp>
