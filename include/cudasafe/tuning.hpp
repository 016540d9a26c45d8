// Tools for performance: occupancy, batched copies, persistence in L2, and the device's limits.
#pragma once

#include <cudasafe/launch.hpp>
#include <cudasafe/tuning/copy_batch.hpp>
#include <cudasafe/tuning/l2_persistence.hpp>
#include <cudasafe/tuning/limits.hpp>
#include <cudasafe/tuning/occupancy.hpp>
