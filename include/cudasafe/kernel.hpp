// Shared memory, collectives and atomics for use inside kernels, without barriers or masks to
// manage.
#pragma once

#include <cudasafe/kernel/append_buffer.hpp>
#include <cudasafe/kernel/atomic_view.hpp>
#include <cudasafe/kernel/block.hpp>
#include <cudasafe/kernel/cooperative_grid.hpp>
#include <cudasafe/kernel/pending.hpp>
#include <cudasafe/kernel/published.hpp>
#include <cudasafe/kernel/shared_array.hpp>
#include <cudasafe/kernel/transform.hpp>
#include <cudasafe/kernel/warp.hpp>
#include <cudasafe/kernel/write_only.hpp>
#include <cudasafe/launch.hpp>
#include <cudasafe/layout.hpp>
#include <cudasafe/memory.hpp>
