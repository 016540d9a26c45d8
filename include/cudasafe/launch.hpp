// Kernel launches with checked arguments, and the indices that kernels use.
#pragma once

#include <cudasafe/core.hpp>
#include <cudasafe/launch/config.hpp>
#include <cudasafe/launch/enqueue.hpp>
#include <cudasafe/launch/launch.hpp>
#include <cudasafe/launch/shared_span.hpp>
#include <cudasafe/launch/trust.hpp>

#ifdef __CUDACC__
#include <cudasafe/core/grid_indices.hpp>
#include <cudasafe/launch/dependent.hpp>
#include <cudasafe/launch/for_each.hpp>
#endif
