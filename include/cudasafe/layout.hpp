// Multi-dimensional arrays and views, whose offsets are computed in 64 bits.
#pragma once

#include <cudasafe/layout/as_mdspan.hpp>
#include <cudasafe/layout/device_mdarray.hpp>
#include <cudasafe/layout/device_mdspan.hpp>
#include <cudasafe/layout/index_space.hpp>
#include <cudasafe/layout/narrow_view.hpp>
#include <cudasafe/layout/shared_mdspan.hpp>
#include <cudasafe/layout/views.hpp>
#include <cudasafe/memory.hpp>

#ifdef __CUDACC__
#include <cudasafe/layout/copy.hpp>
#endif
