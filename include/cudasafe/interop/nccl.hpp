// NCCL's collectives, sends and receives, on buffers and views. Link NCCL.
#pragma once

#include <cudasafe/interop/nccl/collectives.hpp>
#include <cudasafe/memory.hpp>
