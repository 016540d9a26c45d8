// Device memory that several processes share.
#pragma once

#include <cudasafe/ipc/ipc_buffer.hpp>
#include <cudasafe/memory.hpp>
